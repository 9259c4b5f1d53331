package test

import (
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// keepFilming sends ten frames a second until the function that it returns is called.
func keepFilming(t *testing.T, camera *testmedia.Camera, next *int) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(100 * time.Millisecond); ; *next++ {
			select {
			case <-ticks:
				camera.Send(*next, *next)
			case <-stopping:
				return
			case <-t.Context().Done():
				return
			}
		}
	}()
	t.Cleanup(func() { <-stopped })
	return func() {
		close(stopping)
		<-stopped
	}
}

func TestABreachAndItsEndShowAsAnEventAMetricAndInTheAPI(t *testing.T) {
	// The picture moves, then stands still or is black, and then moves again, for three seconds each.
	covered := func(colour string) string {
		return "lavfi:testsrc2=s=64x48:r=10,drawbox=c=" + colour + ":t=fill:enable='between(mod(t,9),3,6)'"
	}
	url := stockServer(t)
	camera := startCamera(t)
	frame := 0
	events := listen(t, url, "streamd.events.*")
	p := startDaemon(t, `nats: {url: %q}
http: '127.0.0.1:0'
defaults:
  pipeline: [letterbox: {width: 64, height: 64}, to_dtype: {dtype: float16, scale: true},
             normalize: {mean: 0.4, std: 0.2}]
  expect: {max_frozen: 1s, max_black: 1s}
streams:
  frozen: %q
  black: %q
  slow: {source: %q, expect: {min_fps: 2, max_age: 1s, max_frozen: null, max_black: null}}`,
		url, covered("gray"), covered("black"), camera.URL)
	camera.Viewer()
	stall := keepFilming(t, camera, &frame)
	p.awaitStream("slow", isPublishing)
	stall()

	seen := map[string]string{}
	await := func(kind string, keys ...string) {
		for _, key := range keys {
			for _, has := seen[kind+" "+key]; !has; _, has = seen[kind+" "+key] {
				if event := fromJSON[status.Event](t, events().Data); event.Expect != "" {
					seen[event.Event+" "+event.Stream+" "+event.Expect] = event.Cause
				}
			}
		}
	}
	keys := []string{"slow max_age", "slow min_fps", "frozen max_frozen", "black max_black"}
	await("breached", keys[:2]...)
	p.awaitMetric(`streamd_stream_expectation_breached{expect="min_fps",stream="slow"}`, 1)
	p.awaitStream("slow", func(s status.Stream) bool {
		return s.Problem != "" && strings.Contains(s.Expectations[0].Breach, "under the 2 expected")
	})
	keepFilming(t, camera, &frame)
	await("recovered", keys...)
	p.awaitMetric(`streamd_stream_expectation_breached{expect="min_fps",stream="slow"}`, 0)
	p.awaitStream("slow", func(s status.Stream) bool { return s.Problem == "" && s.Expectations[0].Breaches == 1 })
	testnats.Eventually(t, "the breach is counted", func() bool {
		return p.metric(`streamd_stream_expectation_breaches_total{expect="max_black",stream="black"}`) >= 1
	})
	if len(seen) != 2*len(keys) || !strings.Contains(seen["breached frozen max_frozen"], "frozen for") {
		t.Errorf("the events were %q", seen)
	}
	p.terminate()
}
