//go:build long

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/testmedia"
	"github.com/streamd-io/streamd/internal/testnats"
)

// costOfCameras returns each stream's megabytes and its milliseconds of CPU a second, with every expectation set.
func costOfCameras(t *testing.T, footage *testmedia.Footage, count int) (memory, cpu float64) {
	const period = 20 * time.Second
	camera, streams := (&testmedia.Camera{Footage: footage, PacketBytes: 1400}).Start(t), ""
	defer keepFilming(t, camera, new(0))()
	for i := range count {
		streams += fmt.Sprintf("  cam%d: {}\n", i)
	}
	p := built(t, "run", configFile(t, freePorts+fmt.Sprintf(`device: cpu
defaults: {source: %q, pipeline: [letterbox: {width: 96, height: 96}], expect: {min_fps: 9, max_age: 1s, max_frozen: 10s, max_black: 10s}}
streams:
%s`, camera.URL, streams)))
	defer p.terminate()
	testnats.Eventually(t, "all are at their rate", func() bool {
		time.Sleep(time.Second)
		steady := 0
		for _, s := range p.report().Streams {
			if s.FPS > 9.5 && s.Problem == "" {
				steady++
			}
		}
		return steady == count
	})
	before, spent := p.report(), p.metric("process_cpu_seconds_total")
	time.Sleep(period)
	spent = p.metric("process_cpu_seconds_total") - spent
	after := p.report()
	seconds, slowest, oldest := time.Duration(after.Time-before.Time).Seconds(), 10.0, 0.0
	published := func(s status.Stream) float64 { return float64(s.Outputs[0].Published) }
	for i, s := range after.Streams {
		slowest, oldest = min(slowest, (published(s)-published(before.Streams[i]))/seconds), max(oldest, s.Age)
	}
	used := usageOf(t, p)
	memory, cpu = used[0]/float64(count), spent*1000/seconds/float64(count)
	t.Logf("%d streams: the slowest %.2f frames/s, the oldest %.1f ms; %.0f MB, %.0f descriptors and %.0f threads; each %.2f MB and %.2f ms/s",
		count, slowest, oldest, used[0], used[1], used[2], memory, cpu)
	if slowest < 9.8 {
		t.Error("a stream does not hold its rate")
	}
	return memory, cpu
}

func TestLongTwoHundredCamerasCostNoMoreEachThanTwenty(t *testing.T) {
	footage := testmedia.Footage{Size: "160x120"}.Film(t)
	fewMemory, fewCPU := costOfCameras(t, footage, 20)
	if memory, cpu := costOfCameras(t, footage, 200); memory > fewMemory || cpu > fewCPU {
		t.Error("each costs more")
	}
}
