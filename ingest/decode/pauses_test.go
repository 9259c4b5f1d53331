package decode_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// interruption is what happens to a camera before one of its frames, with no gap in its packets' numbers.
type interruption struct {
	before  int
	leftOut int // by a relay
	pause   time.Duration
}

// outcome counts frames.
type outcome struct{ sent, sound, wrong int }

// watch plays a camera until a lap after an interruption.
func (i interruption) watch(t *testing.T, footage *testmedia.Footage, clean map[uint32]int, o Options) (got outcome) {
	camera := (&testmedia.OddCamera{Footage: footage, PacketBytes: 1400}).Start(t)
	o.Source, o.RTSPClient = camera.URL, ingest.ClientOwn
	v := ViewCounting(t, o)
	disconnect := camera.Viewer()
	end := ((i.before+i.leftOut)/testmedia.CameraFrames + 1) * testmedia.CameraFrames
	camera.Send(0, i.before-1)
	camera.Jump(i.pause)
	camera.Send(i.before+i.leftOut, end)
	got.sent = end + 1 - i.leftOut
	v.Await(got.sent)
	disconnect()
	for frame := range v.Frames {
		if _, isClean := clean[frame.Sum]; isClean {
			got.sound++
		} else {
			got.wrong++
		}
	}
	return got
}

// withEachFootage runs a test for H.264 and H.265, with each of some tunings.
func withEachFootage(t *testing.T, tunings []string, test func(*testing.T, *testmedia.Footage, map[uint32]int)) {
	for _, codec := range []string{"h264", "hevc"} {
		for _, tuning := range tunings {
			t.Run(codec+"/"+tuning, func(t *testing.T) {
				t.Parallel()
				footage := testmedia.Footage{Codec: codec, Size: "160x120", Tuning: tuning}.Film(t)
				test(t, footage, CleanFrames(t, footage))
			})
		}
	}
}

func TestAPauseIsNoLoss(t *testing.T) {
	test := func(t *testing.T, footage *testmedia.Footage, clean map[uint32]int) {
		for _, i := range []interruption{
			{before: 20, pause: 600 * time.Millisecond}, {before: 71, pause: 600 * time.Millisecond},
			{before: 21, pause: 5 * time.Second}, {before: 72, pause: 5030 * time.Millisecond},
			{before: 1, pause: -time.Second}, // the clock steps back, so that frames seem to precede their keyframe
		} {
			if got := i.watch(t, footage, clean, Options{}); got.sound != got.sent {
				t.Errorf("%+v: %+v", i, got)
			}
		}
	}
	withEachFootage(t, []string{"keyint=50", "keyint=50:bframes=3"}, test)
	jpegs := testmedia.Footage{Codec: "mjpeg", Size: "160x120"}.Film(t)
	test(t, jpegs, CleanFrames(t, jpegs))
}

func TestWhatARelayLeavesOutGivesNoWrongFrame(t *testing.T) {
	withEachFootage(t, []string{"keyint=25", "keyint=25:bframes=2:b-adapt=0"},
		func(t *testing.T, footage *testmedia.Footage, clean map[uint32]int) {
			for name, i := range map[string]interruption{
				"a keyframe":                  {before: 25, leftOut: 1},
				"a GOP":                       {before: 33, leftOut: 25},
				"two GOPs":                    {before: 33, leftOut: 50},
				"a turn of the frame numbers": {before: 4, leftOut: 16},
				"a GOP less such a turn":      {before: 45, leftOut: 9},
			} {
				for _, o := range []Options{{}, AtRates(Options{}, true, 2)} {
					if got := i.watch(t, footage, clean, o); got.wrong > 0 || got.sound == 0 {
						t.Errorf("%s: %+v", name, got)
					}
				}
			}
		})
}

// sweep interrupts cameras at random, once they have shown how long a GOP is.
func sweep(t *testing.T, tunings []string, trials int) {
	withEachFootage(t, tunings, func(t *testing.T, footage *testmedia.Footage, clean map[uint32]int) {
		random := rand.New(rand.NewPCG(3, 4))
		wrong, needless, paused := 0, 0, 0
		for trial := range trials {
			run := interruption{before: 55 + random.IntN(45), leftOut: 1 + random.IntN(60)}
			if trial%3 == 0 { // where the counters say least
				run.leftOut = []int{16, 25, 32, 50}[random.IntN(4)]
			}
			got := run.watch(t, footage, clean, Options{})
			if wrong += got.wrong; got.wrong > 0 {
				t.Errorf("%+v: %+v", run, got)
			}
			pause := interruption{before: run.before, pause: time.Duration(200+random.IntN(6000)) * time.Millisecond}
			got = pause.watch(t, footage, clean, Options{})
			needless, paused = needless+got.sent-got.sound, paused+min(got.sent-got.sound, 1)
		}
		report := fmt.Sprintf("%d wrong frames after %d runs left out; %d dropped after %d of as many pauses",
			wrong, trials, needless, paused)
		if t.Log(report); paused > trials/10 { // a pause can be just as long as a loss that would leave no trace
			t.Error("too many")
		}
	})
}

func TestRandomInterruptionsAreToldApart(t *testing.T) { sweep(t, []string{"keyint=25:bframes=2"}, 10) }
