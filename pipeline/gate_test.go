package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages/motion"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// Numbered frames grow brighter by four levels each, so these gates pass every third and every fifth.
const gated = "outputs: {a: {motion: {threshold: 10}}, b: {motion: {threshold: 99, heartbeat: 500ms}}, " +
	"c: {motion: {threshold: 10}, fps: 5}, d: }"

func TestEachOutputHasItsOwnGateThroughRestarts(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	for _, fails := range []bool{false, true} {
		r := newRig(t)
		r.failing = func(job int64) error {
			if fails && job%29 == 0 {
				return errors.New("a passing fault")
			}
			return nil
		}
		sink := r.record(t.Context(), clip, gated, 0)
		end := r.event("ended")
		wanted := map[string][]int64{"a": every(3, 30), "b": every(5, 30), "c": every(4, 30), "d": every(1, 30)}
		for name, want := range wanted {
			dropped := end.Outputs[name].Dropped
			got := sink.got("s." + name)
			spared := int(dropped["motion"] + dropped["fps"])
			if !slices.Equal(got, want) || spared != 30-len(want) || name != "c" && dropped["fps"] > 0 {
				t.Errorf("%s sent %v and dropped %v", name, got, dropped)
			}
		}
		if err := <-r.ended; err != nil || r.jobs.Load() != 10+6+8+30 && !fails {
			t.Errorf("%d tensors were made, and it ended with %v", r.jobs.Load(), err)
		}
	}
}

func TestSkippedFramesAreCountedOnceByTheirReason(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 55, 10)
	for keys, want := range map[string]string{
		"keyframes_only: true":           "[0 10 20 30 40 50] map[keyframes_only:49]",
		"keyframes_only: true, fps: 0.4": "[0 30 50] map[fps:3 keyframes_only:49]",
		"fps: 0.4":                       "[0 25 50] map[fps:52]",
	} {
		r := newRig(t)
		r.failing = func(job int64) error { return map[int64]error{2: errors.New("a passing fault")}[job] }
		sink := r.record(t.Context(), clip, keys, 0)
		end := r.event("ended")
		if got := fmt.Sprint(sink.got("s"), end.Dropped); <-r.ended != nil || got != want || end.Received != 55 {
			t.Errorf("with %s: got %s of %d, want %s", keys, got, end.Received, want)
		}
	}
}

func TestAChangeThatDidNotGetThroughIsSentAgain(t *testing.T) {
	camera, r := (&testmedia.Camera{}).Start(t), newRig(t)
	r.offline.Store(true)
	r.start(camera.URL, func(c *settings.Stream) {
		c.Outputs[0].Motion = &motion.Settings{Threshold: 254, Heartbeat: time.Hour}
	})
	camera.Viewer()
	camera.Send(0, 0)
	r.event("connected")
	r.offline.Store(false)
	camera.Send(1, 1)
	r.until(1)
	r.stop()
	if end := r.event("ended"); end.Published != 1 || end.Dropped["nats"] != 1 {
		t.Errorf("got %+v", end)
	}
}

func TestSparedFramesShowThatAStreamIsSound(t *testing.T) {
	for _, keys := range []string{"motion: {threshold: 254}", "keyframes_only: true"} {
		camera, r := (&testmedia.Camera{}).Start(t), newRig(t)
		cfg := load(t, fmt.Sprintf("streams: {s: {source: %q, %s}}", camera.URL, keys))
		options := chain.Options{Executor: r, Sink: &recorder{t: t, indexes: map[string][]int64{}}}
		streams, err := NewGroup(Options{Options: options}).Start(cfg.Streams)
		if err != nil {
			t.Fatal(err)
		}
		go func() { r.ended <- streams[0].Run(t.Context()) }()
		t.Cleanup(func() { <-r.ended })
		camera.Viewer()
		camera.Send(0, 9)
		flow := streams[0].outputs[0].Meter.Flow
		testnats.Eventually(t, "all frames count", func() bool { return flow().Count == 1 && flow().Spared == 9 })
		if report := streams[0].Status(); report.Problem != "" || flow().Lost > 0 {
			t.Errorf("with %s: got %+v", keys, report)
		}
	}
}
