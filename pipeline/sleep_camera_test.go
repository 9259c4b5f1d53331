package pipeline

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	"github.com/streamd-io/streamd/test/testsource"
)

const sleepy = "motion: {idle: 500ms, heartbeat: 1h}"

// watch returns a camera that has sent its frames up to 25, and its stream, which has been asleep since frame 10.
func watch(
	t *testing.T, footage testmedia.Footage, keys string, changes ...func(*viewing, *chain.Options),
) (*testmedia.Camera, *viewing, func()) {
	t.Helper()
	camera := (&testmedia.Camera{Footage: footage.Film(t)}).Start(t)
	v := view(t, camera.URL, keys, changes...)
	disconnect := camera.Viewer()
	camera.Send(0, 5)
	v.awaitMessages(t, 1)
	camera.Send(6, 25)
	testnats.Eventually(t, "every frame shows a sound stream", func() bool {
		flow := v.outputs[0].Meter.Flow()
		return flow.Count+flow.Spared >= 26 && v.Status().Received == 21
	})
	if report := v.Status(); !report.Asleep || report.Decoding.Count > 12 || report.Problem != "" {
		t.Errorf("a still camera has the status %+v", report)
	}
	return camera, v, disconnect
}

func (v *viewing) awaitMessages(t *testing.T, count int) {
	t.Helper()
	testnats.Eventually(t, "the messages come", func() bool { return len(v.indexes()) >= count })
}

func (v *viewing) wantIndexes(t *testing.T, want ...int64) {
	t.Helper()
	v.awaitMessages(t, len(want))
	v.stop()
	v.end(t)
	if got := v.indexes(); !slices.Equal(got, want) {
		t.Errorf("got the frames %v, want %v", got, want)
	}
}

func moving(moves ...move) testmedia.Footage {
	return testmedia.Footage{Scene: scene(testmedia.CameraFrames, moves...)}
}

func TestACameraCatchesUpWithoutLosingAFrame(t *testing.T) {
	t.Parallel()
	open := "bframes=3:b-adapt=0:open-gop=1"
	for _, kind := range [][2]string{{"h264", ""}, {"h264", open}, {"hevc", ""}, {"hevc", open}} {
		t.Run(kind[0]+kind[1], func(t *testing.T) {
			t.Parallel()
			footage := moving(move{22, 8})
			footage.Codec, footage.Tuning = kind[0], kind[1]
			slowly := func(v *viewing, _ *chain.Options) { v.before = func() { time.Sleep(20 * time.Millisecond) } }
			camera, v, _ := watch(t, footage, sleepy, slowly)
			file := view(t, camera.Footage.Path, "motion: {heartbeat: 1h}")
			file.end(t)
			camera.Send(26, 36)
			v.wantIndexes(t, file.indexes()...)
			isSame := func(a, b sent) bool { return a.sum == b.sum }
			if !slices.EqualFunc(v.sent["frames.s"], file.sent["frames.s"], isSame) || len(file.indexes()) != 9 {
				t.Errorf("got %v, want the tensors of %v", v.sent, file.sent)
			}
		})
	}
}

func TestHeldFramesAreDecodedWhenNoKeyframeFollows(t *testing.T) {
	t.Parallel()
	endings := map[string]func(*testmedia.Camera, func()){
		"a loss":       func(camera *testmedia.Camera, _ func()) { camera.Send(26, 28, 26) },
		"a disconnect": func(_ *testmedia.Camera, disconnect func()) { disconnect() },
		"a stall":      func(*testmedia.Camera, func()) {},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys := sleepy
			if name == "a stall" {
				keys += ", stall_timeout: 3s"
			}
			camera, v, disconnect := watch(t, moving(move{22, 3}), keys)
			end(camera, disconnect)
			v.wantIndexes(t, 0, 22, 23, 24)
		})
	}
}

func TestAnotherSizeWakesACamera(t *testing.T) {
	t.Parallel()
	camera, v, _ := watch(t, moving(move{27, 2}), sleepy)
	camera.Send(26, 29)
	camera.Show(testmedia.Footage{}.Film(t))
	camera.Send(30, 30)
	v.wantIndexes(t, 0, 27, 28, 30)
}

// The demuxer loses the old codec's last frames, so one of these leaves a still keyframe as the last.
func TestAnotherCodecJustAfterAStillKeyframeEndsTheSleep(t *testing.T) {
	t.Parallel()
	still, other := moving().Film(t), testmedia.Footage{Codec: "hevc", Size: "96x96"}.Film(t)
	for afterKeyframe := range 3 {
		broadcast, n := (&testmedia.Broadcast{Footage: still}).Start(t), afterKeyframe
		v := view(t, broadcast.URL, sleepy)
		sendUntil := func(what string, holds func() bool) {
			testnats.Eventually(t, what, func() bool {
				for range 10 {
					n++
					broadcast.SendLosing(n, testsource.NoLoss)
				}
				return holds()
			})
		}
		sendUntil("it sleeps", func() bool { return v.Status().Asleep })
		broadcast.Show(other)
		sent := len(v.indexes())
		sendUntil("the other codec's frames come", func() bool { return len(v.indexes()) > sent+3 })
		if report := v.Status(); report.Asleep {
			t.Errorf("%d frames after a keyframe, it is said to sleep while every frame is decoded", afterKeyframe)
		}
		v.stop()
	}
}

func TestAStopCountsHeldFramesAsStill(t *testing.T) {
	t.Parallel()
	_, v, _ := watch(t, moving(), sleepy)
	v.stop()
	if end := v.end(t); end.Received != 26 || end.Outputs[0].Dropped["motion"] != 25 || end.Asleep {
		t.Errorf("got %+v", end)
	}
}

func TestWhatACameraHoldsIsBounded(t *testing.T) {
	t.Parallel()
	camera, v, _ := watch(t, moving(), sleepy)
	camera.Send(26, 29)
	endless := testmedia.Footage{Scene: scene(600, move{60, 2}), Tuning: "keyint=1000"}
	camera.Show(endless.Film(t))
	camera.Jump(3 * time.Second)
	for n := 0; n < 550; n += 50 {
		camera.Send(n, n+49)
		testnats.Eventually(t, "they are taken", func() bool { return v.outputs[0].Meter.Flow().Spared >= uint64(n) })
	}
	v.wantIndexes(t, 0, 90, 91)
}

func TestAStuckOutputDoesNotKeepACameraFromTheLivePicture(t *testing.T) {
	t.Parallel()
	var isStuck atomic.Bool
	freed := make(chan struct{})
	sticking := func(v *viewing, _ *chain.Options) {
		v.before = func() {
			if isStuck.Load() {
				<-freed
			}
		}
	}
	camera, v, _ := watch(t, moving(move{21, 29}), sleepy, sticking)
	isStuck.Store(true)
	camera.Send(26, 49)
	testnats.Eventually(t, "the newest frame waits", func() bool { return v.Status().Received == 50 })
	close(freed)
	testnats.Eventually(t, "it is sent", func() bool { return slices.Contains(v.indexes(), 49) })
	v.stop()
	if dropped := v.end(t).Outputs[0].Dropped; dropped["busy"] == 0 || dropped["decoder"]+dropped["damaged"] > 0 {
		t.Errorf("dropped were %v", dropped)
	}
}
