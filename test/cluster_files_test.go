package test

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// witness notes the frames of every subject that a client would take: none whose lease is below one that it has seen.
type witness struct {
	t    *testing.T
	conn *nats.Conn

	mutex   sync.Mutex
	leases  map[string]string
	indexes map[string][]int64 // by stream
	runs    map[string][]int   // where each begins among those
}

func startWitness(t *testing.T, url string) *witness {
	w := &witness{t: t, conn: testnats.Connect(t, url)}
	w.leases, w.indexes, w.runs = map[string]string{}, map[string][]int64{}, map[string][]int{}
	last := map[string]string{}
	for _, subject := range []string{"streamd.frames.>", "streamd.batches.>"} {
		_, err := w.conn.Subscribe(subject, func(m *nats.Msg) {
			w.mutex.Lock()
			defer w.mutex.Unlock()
			message, err := tensor.Decode(m.Data)
			lease := m.Header.Get("Streamd-Lease")
			if err != nil || lease < w.leases[m.Subject] {
				return
			}
			w.leases[m.Subject] = lease
			for _, sample := range message.Samples {
				if last[sample.Stream] != message.Run {
					last[sample.Stream] = message.Run
					w.runs[sample.Stream] = append(w.runs[sample.Stream], len(w.indexes[sample.Stream]))
				}
				w.indexes[sample.Stream] = append(w.indexes[sample.Stream], sample.Index)
			}
		})
		must(t, err)
	}
	must(t, w.conn.Flush())
	return w
}

// awaitRun waits for some frames of a stream's run, counted from 1, and returns how many of the last it repeats.
func (w *witness) awaitRun(stream string, run int) (repeats int64) {
	w.t.Helper()
	testnats.Eventually(w.t, fmt.Sprint(stream, " is well into run ", run), func() bool {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		runs, indexes := w.runs[stream], w.indexes[stream]
		if len(runs) < run || len(indexes) < runs[run-1]+20 {
			return false
		}
		if first := runs[run-1]; first > 0 {
			repeats = indexes[first-1] + 1 - indexes[first]
		}
		return true
	})
	return repeats
}

func (w *witness) frames(stream string) []int64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.indexes[stream])
}

func hasEnded(s status.Stream) bool { return s.State == status.Ended }

func TestAFileCarriesOnWhereverItMoves(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	w := startWitness(t, url)
	film := testmedia.FFmpeg(t, "film.mp4", "-f lavfi -i testsrc2=s=32x32:r=25:d=300"+testmedia.H264)
	// The files of the batch share its subject with a camera, which overlaps when it moves.
	streams := fmt.Sprintf("{solo: {source: %q, requires: x}, b1: {source: %[1]q, requires: x}, b2: {source: %[1]q}, "+
		"camera: {live: true}}\nbatches: {b: {streams: [b1, b2, camera]}}", film)
	config := configFile(t, sharedConfig(url, streams))
	run := 0
	wantRepeats := func(after string, most int64) {
		t.Helper()
		run++
		for _, stream := range []string{"solo", "b1", "b2"} {
			if repeats := w.awaitRun(stream, run); repeats < 0 || repeats > most {
				t.Errorf("after %s, %s went back by %d frames", after, stream, repeats)
			}
		}
	}
	// A node that waits has no label yet, so the files stay where they are.
	standBy := func(name string, shares map[string]int) (p *process, enable func()) {
		text := strings.Replace(sharedConfig(url, streams), "${LABELS}", "", 1)
		own := configFile(t, text)
		p = startNode(t, own, name, "x")
		p.awaitShares(shares)
		return p, func() { replaceFile(t, own, sharedConfig(url, streams)) }
	}
	const aFew = 50

	a := startNode(t, config, "a", "x")
	wantRepeats("the start", 0)
	a.terminate()
	b := startNode(t, config, "b", "x")
	wantRepeats("a restart", 0)

	c, enable := standBy("c", map[string]int{"b": 4, "c": 0})
	must(t, b.Process.Signal(syscall.SIGSTOP))
	enable()
	wantRepeats("a freeze", aFew)
	must(t, c.Process.Signal(syscall.SIGKILL))
	must(t, b.Process.Signal(syscall.SIGCONT))
	wantRepeats("a death", aFew)

	d := startNode(t, config, "d", "x")
	d.awaitShares(map[string]int{"b": 3, "d": 1})
	b.terminate()
	wantRepeats("a handover", 0)
	d.terminate()
	for _, stream := range []string{"solo", "b1", "b2"} {
		frames := slices.Compact(slices.Sorted(slices.Values(w.frames(stream))))
		if frames[len(frames)-1] >= int64(len(frames)) {
			t.Errorf("%s misses frames: %v", stream, frames)
		}
	}
}

func TestAFileThatHasEndedStaysSoUntilItIsChanged(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	w := startWitness(t, url)
	clip, other := testmedia.Clip(t, "clip.mp4", 10, 50), testmedia.Clip(t, "clip.mp4", 20, 50)
	cut := testmedia.Clip(t, "cut.ts", 30, 50)
	testmedia.CutShort(t, cut, 21)
	with := func(keys string) string {
		return sharedConfig(url, fmt.Sprintf("{s: {source: %q, %s}, cut: {source: %q}}", clip, keys, cut))
	}
	config := configFile(t, with(""))
	wantFrames := func(p *process, after string, want int) {
		t.Helper()
		testnats.Eventually(t, "its frames have come after "+after, func() bool { return len(w.frames("s")) >= want })
		p.awaitStream("s", func(s status.Stream) bool { return hasEnded(s) && s.Node == p.report().Node })
		p.awaitStream("cut", func(s status.Stream) bool { return s.State == status.Failed && s.Node == p.report().Node })
		must(t, w.conn.Flush())
		if frames := w.frames("s"); len(frames) != want {
			t.Fatalf("after %s, there are the frames %v", after, frames)
		}
	}
	a := startNode(t, config, "a", "")
	wantFrames(a, "the start", 10)
	ofCut := w.frames("cut")
	b := startNode(t, config, "b", "")
	b.await(`nodes="\[a b\]"`)
	a.terminate()
	wantFrames(b, "a handover", 10)
	b.terminate()

	must(t, os.Remove(clip))
	c := startNode(t, config, "c", "")
	wantFrames(c, "the file's removal", 10)
	c.terminate()
	must(t, os.Rename(other, clip))
	d := startNode(t, config, "d", "")
	wantFrames(d, "the file's replacement", 30)
	replaceFile(t, config, with("seed: 1"))
	wantFrames(d, "a change", 50)
	replaceFile(t, config, sharedConfig(url, fmt.Sprintf("{cut: %q}", cut)))
	d.awaitReloads(2)
	replaceFile(t, config, with("seed: 1"))
	wantFrames(d, "it was removed and added", 70)
	d.terminate()
	if frames := w.frames("cut"); len(frames) == 0 || !slices.Equal(frames, ofCut) {
		t.Errorf("the file that failed gave %v, and at first %v", frames, ofCut)
	}
}

func TestNodesThatReachOnlyTheStoreShareTheirStreams(t *testing.T) {
	t.Parallel()
	port := testnats.FreePort(t)
	hub := testnats.Start(t, &server.Options{
		JetStream: true, StoreDir: t.TempDir(), ServerName: "hub",
		LeafNode:           server.LeafNodeOpts{Host: "127.0.0.1", Port: port},
		JsAccDefaultDomain: map[string]string{"$G": ""},
	})
	beats := []string{"streamd.cluster.site.beat"}
	leaf := testnats.Start(t, &server.Options{
		JsAccDefaultDomain: map[string]string{"$G": ""},
		LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{
			URLs:        []*url.URL{{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", port)}},
			DenyImports: beats, DenyExports: beats,
		}}},
	})
	const streams = "{s1: {live: true}, s2: {live: true}}"
	a := startNode(t, configFile(t, sharedConfig(hub.ClientURL(), streams)), "a", "")
	a.awaitShares(map[string]int{"a": 2})
	b := startNode(t, configFile(t, sharedConfig(leaf.ClientURL(), streams)), "b", "")
	before := a.awaitShares(map[string]int{"a": 1, "b": 1})
	// Each answers a call twice a second, so this outlasts the silence after which a node is put out.
	answer := listen(t, hub.ClientURL(), "$KV.streamd-site.nodes.*.beat")
	for range 24 {
		answer()
	}
	wantOnlyMoved(t, before, b.awaitShares(map[string]int{"a": 1, "b": 1}), "")
	if changes := strings.Count(a.text(), "the cluster has changed"); changes != 2 {
		t.Errorf("the cluster has changed %d times", changes)
	}
	node := a.report().Nodes[0]
	problems := node.Problems
	if len(problems) != 1 || !strings.HasSuffix(problems[0], "from: b") || node.Diagnoses[0].Code != "unheard_node" {
		t.Errorf("the page says %q", problems)
	}
	b.terminate()
	a.awaitShares(map[string]int{"a": 2})
	a.terminate()
}
