package test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

var asReader = nats.UserInfo("reader", "secret")

const daemonLogin = "username: daemon, password: secret"

// usersDenying returns a reader who may do anything, and a daemon that may not publish on some subjects.
func usersDenying(subjects ...string) []*server.User {
	permissions := &server.Permissions{Publish: &server.SubjectPermission{Deny: subjects}}
	return []*server.User{
		{Username: "reader", Password: "secret"}, {Username: "daemon", Password: "secret", Permissions: permissions},
	}
}

// hasProblem reports whether its node has one of a cause, with some words.
func (p *process) hasProblem(code, words string) bool {
	node := p.report().Nodes[0]
	for i, problem := range node.Problems {
		if node.Diagnoses[i].Code == code && strings.Contains(problem, words) {
			return true
		}
	}
	return false
}

func seqOf(t *testing.T, message *nats.Msg) int {
	seq, err := strconv.Atoi(message.Header.Get("Streamd-Seq"))
	must(t, err)
	return seq
}

// connections returns the server's clients by name.
func connections(t *testing.T, broker *server.Server) map[string]*server.ConnInfo {
	list, err := broker.Connz(nil)
	must(t, err)
	byName := map[string]*server.ConnInfo{}
	for _, each := range list.Conns {
		byName[each.Name] = each
	}
	return byName
}

func TestEveryConnectionOutlivesALowerMaxPayload(t *testing.T) {
	t.Parallel()
	broker := testnats.StartReloadable(t, &server.Options{JetStream: true, StoreDir: t.TempDir()})
	p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\ncluster: site\n"+
		"streams: {s: 'lavfi:color=white:s=64x64:r=10'}", broker.ClientURL())
	p.awaitStream("s", isPublishing)
	before := connections(t, broker.Server)

	broker.Reload(func(o *server.Options) { o.MaxPayload = 32 }) // less than a heartbeat
	p.await(`lost the connection.*Maximum Payload Violation`)
	testnats.Eventually(t, "the cluster's connection is made again", func() bool {
		now := connections(t, broker.Server)["streamd control"]
		return now != nil && now.Cid != before["streamd control"].Cid
	})
	broker.Reload(func(o *server.Options) { o.MaxPayload = 8192 })
	for _, each := range connections(t, broker.Server) { // which have not been told of the higher limit
		_ = broker.DisconnectClientByID(each.Cid)
	}

	conn := testnats.Connect(t, broker.ClientURL())
	frames, err := client.Subscribe(conn, "streamd.frames.s", client.Newest())
	must(t, err)
	defer frames.Close()
	frame, err := frames.Next(t.Context())
	must(t, err)
	if strings.Count(string(frame.Image().Data), "\xff") != 64*64*3 {
		t.Error("a fetched frame is not whole")
	}
	_, err = client.Snapshot(t.Context(), conn, "streamd.snapshot.s")
	must(t, err)
	events := listen(t, broker.ClientURL(), "streamd.events.s")
	p.terminate()
	for fromJSON[status.Event](t, events().Data).Stopped != "shutdown" {
		continue
	}
}

func TestAFileLosesNothingWithTheConnection(t *testing.T) {
	t.Parallel()
	const frames = 60
	broker := testnats.StartReloadable(t, &server.Options{})
	proxy := testnats.StartProxy(t, broker.Server)
	proxy.StallAt("PUB streamd.frames.s", 10*time.Millisecond) // so that a frame is always on its way
	next := listen(t, broker.ClientURL(), "streamd.frames.s")
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pace: false}}",
		proxy.URL, testmedia.Clip(t, "n.mp4", frames, 10))
	for want := 0; want < frames; want++ {
		seq := seqOf(t, next())
		for seq == want-1 { // it had arrived, and only its receipt was lost
			seq = seqOf(t, next())
		}
		if seq != want {
			t.Fatalf("message %d came in place of %d", seq, want)
		}
		if own := connections(t, broker.Server)["streamd"]; own != nil && want == 10 {
			_ = broker.DisconnectClientByID(own.Cid)
		}
		if want == 30 {
			broker.Reload(func(o *server.Options) { o.MaxPayload = 1024 })
		}
	}
	p.exits(0, fmt.Sprint("messages=", frames))
}

func TestAMessageThatIsSentAgainIsDeliveredOnce(t *testing.T) {
	conn := testnats.Connect(t, stockServer(t))
	results, err := client.Subscribe(conn, "detections.s")
	must(t, err)
	defer results.Close()
	for _, seq := range []uint64{0, 0, 1} {
		meta := tensor.Metadata{Version: tensor.Version, Run: "r", Seq: seq, Samples: []tensor.Sample{{Stream: "s"}}}
		body, err := tensor.Encode(&meta, outputs{"out": tensor.Of([]float32{1}, 1)})
		must(t, err)
		header := nats.Header{"Streamd-Run": {"r"}, "Streamd-Seq": {fmt.Sprint(seq)}}
		must(t, conn.PublishMsg(&nats.Msg{Subject: "streamd.detections.s", Header: header, Data: body}))
	}
	for want := range uint64(2) {
		message, err := results.Next(t.Context())
		must(t, err)
		if message.Seq != want {
			t.Errorf("message %d came in place of %d", message.Seq, want)
		}
	}
}

func TestAnEventOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	camera, broker := startCamera(t), testnats.Start(t, &server.Options{})
	proxy := testnats.StartProxy(t, broker)
	events := listen(t, broker.ClientURL(), "streamd.events.s")
	p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\nstreams: {s: %q}", proxy.URL, camera.URL)
	camera.Viewer()
	thaw := proxy.Freeze(t)
	camera.Send(0, 0)
	p.await("msg=playing")
	must(t, broker.DisconnectClientByID(connections(t, broker)["streamd events"].Cid))
	thaw()
	if event := fromJSON[status.Event](t, events().Data); event.Event != "connected" {
		t.Errorf("the first event is %+v", event)
	}
	p.terminate()
}

func TestFramesThatAreRefusedAreDroppedUntilTheyAreAllowed(t *testing.T) {
	t.Parallel()
	broker := testnats.StartReloadable(t, &server.Options{Users: usersDenying("streamd.frames.s")})
	next := listen(t, broker.ClientURL(), "streamd.*.s", asReader)
	p := startDaemon(t, "nats: {url: %q, %s}\nhttp: '127.0.0.1:0'\n"+
		"defaults: {source: 'lavfi:color=s=16x16:r=20', live: true}\nstreams: {s: {}, other: {}}",
		broker.ClientURL(), daemonLogin)
	isRefused := func(s status.Stream) bool {
		return strings.Contains(s.Problem, "forbid publishing on streamd.frames.s") && s.Outputs[0].Dropped["nats"] > 0
	}
	if s := p.awaitStream("s", isRefused); s.Outputs[0].Published != 0 {
		t.Errorf("it counts %d refused frames as published", s.Outputs[0].Published)
	}
	p.awaitStream("other", isPublishing)
	broker.Reload(func(o *server.Options) { o.Users = usersDenying() })
	p.awaitStream("s", func(s status.Stream) bool { return isPublishing(s) && s.Problem == "" })
	broker.Reload(func(o *server.Options) { o.Users = usersDenying("streamd.frames.s") })
	p.awaitStream("s", isRefused)
	p.terminate()

	var end status.Event
	received := 0
	for end.Event != "ended" {
		if message := next(); message.Subject == "streamd.events.s" {
			end = fromJSON[status.Event](t, message.Data)
		} else if received++; seqOf(t, message) != received-1 {
			t.Errorf("message %d has the seq %d", received-1, seqOf(t, message))
		}
	}
	if int(end.Published) != received {
		t.Errorf("%d frames came, and it counted %+v", received, end.Counts)
	}
}

func TestAFileWaitsForItsPermission(t *testing.T) {
	t.Parallel()
	const frames = 5
	broker := testnats.StartReloadable(t, &server.Options{Users: usersDenying("streamd.frames.>")})
	next := listen(t, broker.ClientURL(), "streamd.frames.s", asReader)
	p := startDaemon(t, "nats: {url: %q, %s}\nhttp: '127.0.0.1:0'\nstreams: {s: {source: %q, pace: false}}",
		broker.ClientURL(), daemonLogin, testmedia.Clip(t, "n.mp4", frames, 10))
	p.awaitStream("s", func(s status.Stream) bool { return strings.Contains(s.Problem, "streamd.frames.s") })
	broker.Reload(func(o *server.Options) { o.Users = usersDenying() })
	for want := range frames {
		if message := decode(t, next().Data); message.Seq != uint64(want) || message.Samples[0].Index != int64(want) {
			t.Fatalf("message %d is %+v", want, message.Metadata)
		}
	}
	p.exits(0, fmt.Sprint("messages=", frames))
}

func TestOtherRefusalsAreProblemsOfTheNode(t *testing.T) {
	t.Parallel()
	broker := testnats.Start(t, &server.Options{Users: usersDenying("streamd.events.>", "models.>")})
	p := startDaemon(t, "nats: {url: %q, %s}\nhttp: '127.0.0.1:0'\n"+
		"streams: {s: {source: %q, live: true, pipeline: [detect: {subject: models.a, timeout: 100ms}]}}",
		broker.ClientURL(), daemonLogin, smallPicture)
	testnats.Eventually(t, "it names both", func() bool {
		return p.hasProblem("nats_permission", "forbid publishing on models.a") &&
			p.hasProblem("nats_permission", "forbid publishing on streamd.events.s")
	})
	p.terminate()
}

func TestAStalledSubjectLeavesTheSharedConnection(t *testing.T) {
	t.Parallel()
	broker := testnats.Start(t, &server.Options{})
	proxy := testnats.StartProxy(t, broker)
	stalled := listen(t, broker.ClientURL(), "streamd.frames.stalled")
	p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\n"+
		"defaults: {source: 'lavfi:color=s=16x16:r=20', live: true}\nstreams: {stalled: {}, sound: {}}", proxy.URL)
	p.awaitStream("stalled", func(s status.Stream) bool { return isPublishing(s) && s.Outputs[0].Published > 5 })
	proxy.StallAt("PUB streamd.frames.stalled", 300*time.Millisecond)
	testnats.Eventually(t, "it names the subject and the setting", func() bool {
		return p.hasProblem("nats_held_up", "streamd.frames.stalled") &&
			p.hasProblem("nats_held_up", "no_fast_producer_stall")
	})
	testnats.Eventually(t, "the subject has a connection of its own", func() bool {
		own := connections(t, broker)["streamd streamd.frames.stalled"]
		return own != nil && own.InMsgs > 1
	})
	p.await("holds up messages.*write_deadline")
	published := p.awaitStream("stalled", isPublishing).Outputs[0].Published
	p.terminate()
	for want := range int(published) {
		if seq := seqOf(t, stalled()); seq != want {
			t.Fatalf("message %d came in place of %d", seq, want)
		}
	}
}

func TestAStalledSubjectLeavesTheServersLastConnectionToOthers(t *testing.T) {
	t.Parallel()
	broker := testnats.Start(t, &server.Options{MaxConn: 3})
	proxy := testnats.StartProxy(t, broker)
	p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\n"+
		"streams: {s: {source: 'lavfi:color=s=16x16:r=20', live: true}}", proxy.URL)
	p.awaitStream("s", func(s status.Stream) bool { return isPublishing(s) && s.Outputs[0].Published > 5 })
	proxy.StallAt("PUB streamd.frames.s", 200*time.Millisecond)
	p.await("raise its max_connections")
	testnats.Eventually(t, "it has only its usual two", func() bool { return broker.NumClients() == 2 })
	listen(t, broker.ClientURL(), "streamd.frames.s")()
	p.terminate()
}

func TestNoPeerChoosesWhereTheDaemonPublishes(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	conn := testnats.Connect(t, url)
	targets := []string{"doors.open", "streamd.events.forged", "_INBOX.workers.forged"}
	forged := make(chan *nats.Msg, 1024)
	for _, target := range targets {
		_, err := conn.ChanSubscribe(target, forged)
		must(t, err)
	}
	replies := 0
	_, err := conn.Subscribe("m", func(request *nats.Msg) {
		replies++
		target, kind := targets[replies%len(targets)], []string{"fetch", "shm"}[replies%2]
		ready := nats.Header{"Streamd-Room": {"1"}, "Streamd-Held": {"0"}}
		inbox := request.Reply[:strings.LastIndex(request.Reply, ".")]
		_ = conn.PublishMsg(&nats.Msg{Subject: inbox + ".ready", Reply: target, Header: ready})
		reference := fmt.Sprintf(`{"length":9,"fetch":%q,"path":"/none","offset":64,"generation":1}`, target)
		_ = request.RespondMsg(&nats.Msg{Header: nats.Header{"Streamd-Body": {kind}}, Data: []byte(reference)})
	})
	must(t, err)
	frames := listen(t, url, "streamd.frames.plain")
	p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\nshm: %q\n"+
		"defaults: {source: %q, live: true, transport: shm}\nstreams: {plain: {}, s: {pipeline: [detect: m]}}\n"+
		"datasets: {d: {files: %q}}", url, t.TempDir(), smallPicture, testmedia.Clip(t, "n.mp4", 5, 10))
	p.awaitStream("s", func(s status.Stream) bool { return len(s.Outputs) > 0 && s.Outputs[0].BadReplies >= 6 })

	body := fromJSON[struct{ Fetch string }](t, frames().Data).Fetch
	gone := body[:strings.LastIndex(body, ".")] + ".0"
	services := []string{"streamd.snapshot.plain", body, gone, "streamd.datasets.d.info", "streamd.datasets.d"}
	for _, subject := range services {
		for _, target := range targets {
			must(t, conn.PublishRequest(subject, target, []byte(`{}`)))
		}
		_, err := conn.Request(subject, []byte(`{}`), time.Minute) // which is answered after those
		must(t, err)
	}
	p.terminate()
	must(t, conn.Flush())
	if len(forged) > 0 {
		t.Errorf("the daemon published %d messages for a peer, the first on %s", len(forged), (<-forged).Subject)
	}
}

func TestADetectorMayHaveAnInboxPrefix(t *testing.T) {
	t.Parallel()
	own := &server.SubjectPermission{Allow: []string{"private.>", "m", "_INBOX.workers.m"}}
	users := usersDenying()
	users[0].Permissions = &server.Permissions{Subscribe: own}
	broker := testnats.Start(t, &server.Options{Users: users})
	conn := testnats.Connect(t, broker.ClientURL(), asReader, nats.CustomInboxPrefix("private"))
	ended := make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		ended <- client.Serve(ctx, conn, "m", func(context.Context, *client.Message) (outputs, error) {
			return outputs{"large": tensor.Of(slices.Repeat([]float32{1}, 1<<19), 1, 1<<19)}, nil
		})
	}()
	p := startDaemon(t, "nats: {url: %q, %s}\nhttp: off\n"+
		"streams: {s: {source: %q, pace: false, pipeline: [resize: {width: 800, height: 800}, detect: m]}}",
		broker.ClientURL(), daemonLogin, testmedia.Clip(t, "n.mp4", 3, 10))
	p.exits(0, "messages=3")
	stop()
	must(t, errors.Join(<-ended, conn.LastError()))
}
