package test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestSIGHUPTriesAFailedStreamAgainAndNoEndedOne(t *testing.T) {
	t.Parallel()
	late, clip := filepath.Join(t.TempDir(), "late.mp4"), testmedia.Clip(t, "n.mp4", 5, 10)
	const text = "defaults: {pace: false}\nstreams: {late: %q, done: %q, busy: 'lavfi:color=s=8x8:r=1'}"
	p := startDaemon(t, freePorts+text, late, clip)
	p.awaitStream("late", func(s status.Stream) bool { return s.State == status.Failed })
	isEnded := func(s status.Stream) bool { return s.State == status.Ended }
	done := p.awaitStream("done", isEnded)

	must(t, os.Symlink(clip, late))
	must(t, p.Process.Signal(syscall.SIGHUP))
	if stream := p.awaitStream("late", isEnded); stream.Outputs[0].Published != 5 || stream.Problem != "" {
		t.Errorf("the second try gave %+v", stream)
	}
	if p.awaitStream("done", isEnded).Run != done.Run {
		t.Error("a file that had ended was played again")
	}
	p.terminate()
}

func TestEventsGetThroughWhileTheTensorsConnectionIsBlocked(t *testing.T) {
	t.Parallel()
	camera, broker := startCamera(t), testnats.Start(t, &server.Options{MaxPayload: 32 << 20})
	proxy, events := testnats.StartProxy(t, broker), listen(t, broker.ClientURL(), "streamd.events.s")
	const text = "nats: {url: %q}\nhttp: '127.0.0.1:0'\n" +
		"streams: {s: {source: %q, pipeline: [resize: {width: 3000, height: 3000, filter: nearest}]}}"
	proxy.ChokeAfter(1 << 20)
	p := startDaemon(t, text, proxy.URL, camera.URL)
	camera.Viewer()
	camera.Send(0, 0)
	p.await("holds up messages")
	p.terminate()
	for event := ""; event != "ended"; {
		event = fromJSON[status.Event](t, events().Data).Event
	}
}
