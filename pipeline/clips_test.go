package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// inClips gives a stream clips of RGB frames.
func inClips(t *testing.T, keys string) func(*settings.Stream) {
	outputs := load(t, "streams: {s: {source: a.mp4, "+keys+"}}").Streams[0].Outputs
	return func(s *settings.Stream) { s.Outputs = outputs }
}

// nextClip returns the numbers that a clip's frames show, or nil at the end.
func (r *rig) nextClip() (numbers []int) {
	if message := <-r.messages; message != nil {
		image := message.Tensors["image"]
		for frame := range slices.Chunk(image.Data, len(image.Data)/image.Shape[1]) {
			numbers = append(numbers, testmedia.Number(float64(frame[0])))
		}
	}
	return numbers
}

func (r *rig) wantClip(numbers ...int) {
	r.t.Helper()
	if got := r.nextClip(); !slices.Equal(got, numbers) {
		r.t.Fatalf("got the clip %v, want %v", got, numbers)
	}
}

func TestOnlyTheFramesOfClipsArePreparedAndEachOnce(t *testing.T) {
	video := testmedia.Clip(t, "n.mp4", 12, 10)
	for keys, want := range map[string]string{
		"clip: {frames: 4}":                     "[[0 1 2 3] [4 5 6 7] [8 9 10 11]] of 12, map[clip:9]",
		"clip: {frames: 3, stride: 2}":          "[[0 2 4] [6 8 10]] of 6, map[clip:10]",
		"clip: {frames: 4, stride: 2, step: 2}": "[[0 2 4 6] [2 4 6 8] [4 6 8 10]] of 6, map[clip:9]",
		"clip: {frames: 3, stride: 2, step: 3}": "[[0 2 4] [3 5 7] [6 8 10]] of 11, map[clip:9]",
		"clip: {frames: 2, step: 9}":            "[[0 1] [9 10]] of 4, map[clip:10]",
		"clip: {frames: 1, step: 5}":            "[[0] [5] [10]] of 3, map[clip:9]",
		"clip: {frames: 13}":                    "[] of 12, map[clip:12]",
		"clip: {frames: 2, stride: 2}, fps: 5":  "[[0 4]] of 3, map[clip:5 fps:6]",
	} {
		r := newRig(t).start(video, inClips(t, keys))
		var clips [][]int
		for clip := r.nextClip(); clip != nil; clip = r.nextClip() {
			clips = append(clips, clip)
		}
		end := r.event("ended")
		got := fmt.Sprintf("%v of %d, %v", clips, r.jobs.Load(), end.Dropped)
		if got != want || int(end.Published) != len(clips) || end.Cause != "" {
			t.Errorf("%s: got %s, want %s, in %+v", keys, got, want, end)
		}
	}
}

func TestALossStartsTheCountAgain(t *testing.T) {
	// Keyframes come every ten. Losing frame 9 spoils no other, so only the gap shows it.
	for _, lost := range []int{7, 9} {
		camera := (&testmedia.Camera{}).Start(t)
		r := newRig(t).start(camera.URL, inClips(t, "clip: {frames: 3, stride: 2}"))
		camera.Viewer()
		camera.Send(0, 4)
		r.wantClip(0, 2, 4)
		camera.Send(5, 15, lost)
		r.wantClip(10, 12, 14)
	}
}

func TestABreakStartsTheCountAgain(t *testing.T) {
	larger := testmedia.Footage{Size: "160x120"}.Film(t)
	for name, interrupt := range map[string]func(camera *testmedia.Camera, disconnect func()){
		"a reconnect": func(camera *testmedia.Camera, disconnect func()) {
			disconnect()
			camera.Viewer()
		},
		"a new size": func(camera *testmedia.Camera, _ func()) { camera.Show(larger) },
		"a pause":    func(camera *testmedia.Camera, _ func()) { camera.Jump(3 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			camera := (&testmedia.Camera{}).Start(t)
			r := newRig(t).start(camera.URL, inClips(t, "clip: {frames: 4}"))
			disconnect := camera.Viewer()
			camera.Send(0, 3)
			r.wantClip(0, 1, 2, 3)
			camera.Send(4, 9)
			r.wantClip(4, 5, 6, 7)
			testnats.Eventually(t, "the next clip has begun", func() bool { return r.jobs.Load() == 10 })
			interrupt(camera, disconnect)
			camera.Send(10, 13)
			r.wantClip(10, 11, 12, 13)
		})
	}
}

func TestNoClipSpansTwoLaps(t *testing.T) {
	r := newRig(t).start(testmedia.Clip(t, "n.mp4", 8, 10), func(s *settings.Stream) {
		inClips(t, "clip: {frames: 3}")(s)
		s.Loop = true
	})
	for range 3 {
		r.wantClip(0, 1, 2)
		r.wantClip(3, 4, 5)
	}
	r.stop()
}

func TestADeviceErrorCostsACameraItsOpenClipsAndAFileNothing(t *testing.T) {
	failOnce := func(job int64) error { return map[int64]error{2: errors.New("a passing fault")}[job] }
	camera, live, file := (&testmedia.Camera{}).Start(t), newRig(t), newRig(t)
	live.failing, file.failing = failOnce, failOnce
	live.start(camera.URL, inClips(t, "clip: {frames: 3}"))
	camera.Viewer()
	camera.Send(0, 4)
	live.wantClip(2, 3, 4)
	file.start(testmedia.Clip(t, "n.mp4", 4, 10), inClips(t, "clip: {frames: 3}")).wantClip(0, 1, 2)
}

func TestASlowSinkLosesWholeClipsAndGetsTheNewest(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	r := newRig(t).start(camera.URL, inClips(t, "clip: {frames: 3, stride: 2, step: 2}"))
	camera.Viewer()
	camera.Send(0, 40)
	testnats.Eventually(t, "all are prepared while nobody reads", func() bool { return r.jobs.Load() == 21 })
	read := 0
	for last := 0; last < 40; read++ {
		clip := r.nextClip()
		last = clip[2]
		if !slices.Equal(clip, []int{last - 4, last - 2, last}) {
			t.Fatalf("got the clip %v", clip)
		}
	}
	r.stop()
	end := r.event("ended")
	if int(end.Published) != read || read > 4 || end.Dropped["busy"] != int64(19-read) || end.Dropped["clip"] != 22 {
		t.Errorf("read %d clips, and counted %+v", read, end)
	}
}

func TestMotionLeavesOutWholeClips(t *testing.T) {
	// The gate passes every tenth frame, for its heartbeat. Each counts for the clips around it, or else for the next.
	const gate = "motion: {threshold: 254, heartbeat: 1s}, clip: "
	video := testmedia.Clip(t, "n.mp4", 20, 10)
	for clip, want := range map[string][][]int{
		"{frames: 2, stride: 3, step: 3}": {{0, 3}, {9, 12}},
		"{frames: 3, step: 1}":            {{0, 1, 2}, {8, 9, 10}, {9, 10, 11}, {10, 11, 12}},
		"{frames: 2, step: 6}":            {{0, 1}, {12, 13}},
	} {
		r := newRig(t).start(video, inClips(t, gate+clip))
		for _, numbers := range append(want, nil) {
			r.wantClip(numbers...)
		}
	}
}

func TestARandomStageDrawsOnceForEachClip(t *testing.T) {
	halves := testmedia.FFmpeg(t, "a.mkv", "-f lavfi -i color=s=8x8:r=10:d=3,drawbox=0:0:4:8:white:fill -c:v ffv1")
	r := newRig(t).start(halves, inClips(t, "clip: {frames: 4, step: 1}, pipeline: [random_flip]"))
	draws := map[string]byte{}
	for message := range r.messages {
		image := message.Tensors["image"].Data
		drawn := fmt.Sprint(message.Samples[0].Drawn)
		if corner, isKnown := draws[drawn]; isKnown && corner != image[0] ||
			!slices.Equal(image, slices.Repeat(image[:len(image)/4], 4)) {
			t.Fatalf("the frames of clip %d do not all show %s", message.Seq, drawn)
		}
		draws[drawn] = image[0]
	}
	if len(draws) != 2 {
		t.Errorf("the clips drew %v", draws)
	}
}

// counting is an executor that counts the allocations that are made, and those that are not yet freed.
type counting struct {
	plan.Executor
	made, live atomic.Int64
}

func (c *counting) Allocate(size int) ([]byte, func(), error) {
	memory, free, err := c.Executor.Allocate(size)
	c.made.Add(1)
	c.live.Add(1)
	return memory, func() {
		c.live.Add(-1)
		free()
	}, err
}

func TestClipsReuseTheirMemoryAndGiveItBack(t *testing.T) {
	r := newRig(t)
	memory := &counting{Executor: r.Executor}
	r.Executor = memory
	r.start("lavfi:testsrc2=s=32x32:r=100:d=10.05", inClips(t, "clip: {frames: 20}"))
	clips := 0
	for range r.messages {
		clips++
	}
	// Four clips may hold frames at once: two that are under way, one in the mailbox, and one that waits for that.
	if clips != 50 || memory.made.Load() > 4*20+4 || memory.live.Load() != 0 {
		t.Errorf("%d clips took %d allocations, and left %d", clips, memory.made.Load(), memory.live.Load())
	}
}
