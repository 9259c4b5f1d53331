package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func jetStreamServer(t *testing.T) string {
	return testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL()
}

// sharedConfig is one file for all nodes. The streams are a YAML mapping.
func sharedConfig(url, streams string) string {
	return fmt.Sprintf(`nats: {url: %q}
http: '127.0.0.1:0'
cluster: {name: site, node: '${NODE}', labels: '${LABELS}'}
defaults: {source: %q}
streams: %s
`, url, smallPicture, streams)
}

func startNode(t *testing.T, config, name, labels string) *process {
	command := streamd("run", config)
	command.Env = append(command.Env, "NODE="+name, "LABELS="+labels)
	return launch(t, command)
}

// awaitShares waits until the nodes, by name, publish so many streams each and run no others. It returns the streams.
func (p *process) awaitShares(want map[string]int) (streams map[string]status.Stream) {
	p.t.Helper()
	testnats.Eventually(p.t, fmt.Sprint("the shares are ", want), func() bool {
		report := p.report()
		running := map[string]int{}
		publishing := map[string]int{}
		streams = map[string]status.Stream{}
		for _, node := range report.Nodes {
			running[node.Name] = node.Streams
			publishing[node.Name] = 0
		}
		for _, s := range report.Streams {
			streams[s.Name] = s
			if isPublishing(s) {
				publishing[s.Node]++
			}
		}
		return maps.Equal(running, want) && maps.Equal(publishing, want)
	})
	return streams
}

// wantOnlyMoved fails if a stream has started again other than on its way to or from a node.
func wantOnlyMoved(t *testing.T, before, after map[string]status.Stream, node string) {
	t.Helper()
	for name, was := range before {
		if now := after[name]; now.Run != was.Run && was.Node != node && now.Node != node {
			t.Errorf("%s went from %s to %s", name, was.Node, now.Node)
		}
	}
}

func TestNodesShareWithinTheirLabelsAndHandOver(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	const streams = "{s1: {}, s2: {}, s3: {}, b1: {}, b2: {}, north: {requires: north}, moon: {requires: [moon]}}"
	config := configFile(t, sharedConfig(url, streams)+"batches: {pair: {streams: [b1, b2]}}")
	a := startNode(t, config, "a", "north, south")
	alone := a.awaitShares(map[string]int{"a": 6})
	moon := alone["moon"]
	if moon.State != status.Unassigned || !strings.Contains(moon.Problem, "requires moon") ||
		!hasCause("no_labels")(moon) || moon.Health != status.Sick || moon.SickSince == 0 {
		t.Errorf("got %+v", moon)
	}
	if code, _ := a.get("/api/v1/streams/moon/snapshot.jpg"); code != 503 {
		t.Errorf("got %d", code)
	}
	a.awaitMetric(`streamd_cluster_unassigned_streams{cluster="site"}`, 1)

	b := startNode(t, config, "b", "")
	two := b.awaitShares(map[string]int{"a": 3, "b": 3})
	wantOnlyMoved(t, alone, two, "b")
	if two["north"].Node != "a" || two["b1"].Node != two["b2"].Node {
		t.Errorf("got %+v", two)
	}
	b.snapshot("north/snapshot.jpg")
	if code, _ := b.get("/api/v1/streams/north/snapshot.jpg?output=x"); code != 404 {
		t.Errorf("got %d", code)
	}

	events := listen(t, url, "streamd.events.*")
	b.terminate()
	for ended := 0; ended < 3; {
		if event := fromJSON[status.Event](t, events().Data); event.Event == "ended" && event.Node == "b" {
			ended++
			if event.Stopped != "moved" {
				t.Errorf("%s was not handed over: %+v", event.Stream, event)
			}
		}
	}
	wantOnlyMoved(t, two, a.awaitShares(map[string]int{"a": 6}), "b")
	a.terminate()
}

func TestAKilledNodesStreamsMove(t *testing.T) {
	t.Parallel()
	config := configFile(t, sharedConfig(jetStreamServer(t), "{s1: {}, s2: {}, s3: {}, s4: {}}"))
	a, b := startNode(t, config, "a", ""), startNode(t, config, "b", "")
	before := a.awaitShares(map[string]int{"a": 2, "b": 2})
	must(t, b.Process.Signal(syscall.SIGKILL))
	wantOnlyMoved(t, before, a.awaitShares(map[string]int{"a": 4}), "b")
	a.terminate()
}

func TestNodesWithDifferentConfigs(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	old, next := sharedConfig(url, "{s1: {}, s2: {}}"), sharedConfig(url, "{s1: {}, s2: {}, n1: {}, n2: {}}")
	first, second := configFile(t, old), configFile(t, old)
	a, b := startNode(t, first, "a", ""), startNode(t, second, "b", "")
	before := a.awaitShares(map[string]int{"a": 1, "b": 1})
	replaceFile(t, first, next)
	b.awaitShares(map[string]int{"a": 3, "b": 1})
	b.awaitMetric(`streamd_cluster_configs{cluster="site"}`, 2)
	replaceFile(t, second, next)
	wantOnlyMoved(t, before, b.awaitShares(map[string]int{"a": 2, "b": 2}), "")
	b.awaitMetric(`streamd_cluster_configs{cluster="site"}`, 1)
}

func TestABatchsLeaseNeverShrinksAndItsMembersPlayOn(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	with := func(streams, members string) string {
		return sharedConfig(url, fmt.Sprintf("{%s}\nbatches: {b: {size: 2, streams: [%s]}}", streams, members))
	}
	config := configFile(t, sharedConfig(url, "{old: {}}"))
	p := startNode(t, config, "a", "")
	next := listen(t, url, "streamd.batches.b")
	lease := ""
	reload := func(text, wanted string) {
		replaceFile(t, config, text)
		for shown := false; !shown; {
			message := next()
			was := lease
			lease = message.Header.Get("Streamd-Lease")
			if lease < was || lease == "" {
				t.Fatalf("the lease went from %q to %q", was, lease)
			}
			isWanted := func(s tensor.Sample) bool { return s.Stream == wanted }
			shown = slices.ContainsFunc(decode(t, message.Data).Samples, isWanted)
		}
	}
	p.awaitStream("old", isPublishing)
	reload(with("old: {}, young: {}", "young"), "young")
	before := p.awaitStream("young", isPublishing)
	reload(with("old: {}, young: {}, added: {}", "young, added"), "added")
	if now := p.awaitStream("young", isPublishing); now.Run != before.Run {
		t.Error("a member started again when another joined")
	}
	reload(with("old: {}", "old"), "old")
	p.terminate()
}

func TestLeasesGrowEvenIfTheStoreIsLost(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	p := startNode(t, configFile(t, sharedConfig(url, "{s: {}}")), "a", "")
	next := listen(t, url, "streamd.frames.s")
	js, err := jetstream.New(testnats.Connect(t, url))
	must(t, err)
	before := p.awaitStream("s", isPublishing)
	leases := []string{next().Header.Get("Streamd-Lease")}
	for _, lose := range []func(jetstream.KeyValue) error{
		func(jetstream.KeyValue) error { return js.DeleteKeyValue(t.Context(), "streamd-site") },
		func(bucket jetstream.KeyValue) error { return bucket.Delete(t.Context(), "leases.streamd") },
	} {
		bucket, err := js.KeyValue(t.Context(), "streamd-site")
		must(t, err)
		must(t, lose(bucket))
		testnats.Eventually(t, "there is a new lease", func() bool {
			return next().Header.Get("Streamd-Lease") != leases[len(leases)-1]
		})
		leases = append(leases, next().Header.Get("Streamd-Lease"))
	}
	if !slices.IsSorted(leases) || leases[0] == "" {
		t.Errorf("the leases were %v", leases)
	}
	if p.awaitStream("s", isPublishing).Run != before.Run {
		t.Error("a new number made the stream start again")
	}
	p.terminate()
}

func TestAServerWithoutJetStreamIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	p := startNode(t, configFile(t, sharedConfig(stockServer(t), "{s: {}}")), "a", "")
	p.awaitStream("s", func(s status.Stream) bool {
		return s.State == status.Unassigned && strings.Contains(s.Problem, "nats-server with -js") &&
			hasCause("no_jetstream")(s) && p.hasProblem("no_jetstream", "-js") && p.hasProblem("not_joined", "")
	})
	if code, _ := p.get("/readyz"); code != 503 {
		t.Errorf("/readyz answers %d", code)
	}
	p.terminate()
}
