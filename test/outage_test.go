package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testnats"
)

func (p *process) awaitHealth(nats string) {
	p.t.Helper()
	testnats.Eventually(p.t, "health says "+nats, func() bool { return strings.Contains(health(p.t, p), `"nats":"`+nats) })
}

func TestTensorsFollowARestartWithAnotherMaxPayload(t *testing.T) {
	t.Parallel()
	port := testnats.FreePort(t)
	url := fmt.Sprint("nats://127.0.0.1:", port)
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: 'lavfi:color=white:s=256x256:r=10'}", url)
	var frames *client.Subscription
	for _, c := range []struct {
		maxPayload int32
		travel     string
	}{{1 << 20, ""}, {16 << 10, "fetch"}, {8 << 20, ""}} {
		broker := testnats.Start(t, &server.Options{Port: port, MaxPayload: c.maxPayload})
		if frames == nil {
			var err error
			frames, err = client.Subscribe(testnats.Connect(t, url, nats.MaxReconnects(-1)), "streamd.frames.s")
			must(t, err)
		}
		first := listen(t, url, "streamd.frames.s", nats.NoReconnect())()
		if got := first.Header.Get("Streamd-Body"); got != c.travel {
			t.Errorf("with a max_payload of %d, the body travels by %q", c.maxPayload, got)
		}
		want := fromJSON[uint64](t, []byte(first.Header.Get("Streamd-Seq")))
		for seq := uint64(0); seq <= want; {
			message, err := frames.Next(t.Context())
			must(t, err)
			seq = message.Seq
			if strings.Count(string(message.Image().Data), "\xff") != 256*256*3 {
				t.Fatalf("with a max_payload of %d, message %d is not whole", c.maxPayload, seq)
			}
		}
		broker.Shutdown()
	}
	p.terminate()
}

func TestAFrozenServerCostsACameraOnlyCountedFrames(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		side    int
		awaited string
	}{
		"messages that the socket takes": {16, "does not answer"},
		"a blocked write":                {3000, "does not answer"},
		"a write that is given up":       {3000, "lost the connection"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			camera := startCamera(t)
			broker := testnats.Start(t, &server.Options{MaxPayload: 32 << 20})
			proxy := testnats.StartProxy(t, broker)
			next := listen(t, broker.ClientURL(), "streamd.*.s")
			p := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\n"+
				"streams: {s: {source: %q, pipeline: [resize: {width: %d, height: %[3]d, filter: nearest}]}}",
				proxy.URL, camera.URL, c.side)
			camera.Viewer()
			thaw := proxy.Freeze(t)
			camera.Send(0, 0)
			p.awaitHealth("disconnected")
			p.await(c.awaited)
			camera.Send(1, 29)
			p.await("frames are being dropped")
			p.awaitStream("s", func(s status.Stream) bool { return s.Received == 30 })
			// Only a frame that has waited for over a second is stale, so a longer wait does no harm.
			for sent := time.Now(); time.Since(sent) < 2*time.Second; time.Sleep(50 * time.Millisecond) {
				if got := health(t, p); got != `200 {"nats":"disconnected","status":"degraded"}` {
					t.Fatalf("health is %s", got)
				}
			}
			thaw()
			p.awaitHealth("connected")
			camera.Send(30, 30)
			for index := int64(0); index != 30; {
				if message := next(); message.Subject == "streamd.frames.s" {
					index = decode(t, message.Data).Samples[0].Index
					if index != 0 && index != 30 {
						t.Errorf("frame %d came after the thaw", index)
					}
				}
			}
			p.terminate()
			var end status.Event
			for end.Event != "ended" {
				end = fromJSON[status.Event](t, next().Data)
			}
			if end.Dropped["nats"] == 0 || int64(end.Published)+end.Dropped["nats"]+end.Dropped["busy"] != 31 {
				t.Errorf("of 31 frames it counted %+v", end.Counts)
			}
		})
	}
}
