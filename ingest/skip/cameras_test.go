package skip_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

var cameraKinds = []testmedia.Footage{
	{Codec: "h264"},
	{Codec: "h264", Tuning: "bframes=3:b-adapt=0"},
	{Codec: "h264", Tuning: "bframes=3:b-adapt=0:open-gop=1"},
	{Codec: "hevc"},
	{Codec: "hevc", Tuning: "bframes=3:b-adapt=0:open-gop=1"},
	{Codec: "hevc", Tuning: "bframes=3:b-adapt=0:temporal-layers=1"},
	{Codec: "mjpeg"},
}

func TestDecodingLessOfACamera(t *testing.T) {
	for _, kind := range cameraKinds {
		t.Run(kind.Codec+"/"+kind.Tuning, func(t *testing.T) {
			t.Parallel()
			kind.Size = "96x96"
			footage := kind.Film(t)
			checkNoFrameIsChangedOrDelayed(t, footage)
			checkNoDamageIsHidden(t, footage)
			checkKeyframesComeAtOnce(t, footage)
		})
	}
}

// viewTogether has several sources watch one camera.
func viewTogether(t *testing.T, footage *testmedia.Footage, options ...Options) (*testmedia.Camera, []*Counting) {
	var viewings []*Counting
	camera := (&testmedia.Camera{Footage: footage}).Start(t)
	for _, each := range options {
		each.Source = camera.URL
		viewings = append(viewings, ViewCounting(t, each))
		camera.Viewer()
	}
	return camera, viewings
}

func checkNoFrameIsChangedOrDelayed(t *testing.T, footage *testmedia.Footage) {
	const frames = 2 * testmedia.CameraFrames
	random := rand.New(rand.NewPCG(8, 3))
	low, high, lowest := 0.2+random.Float64(), 1+4*random.Float64(), 0.2+random.Float64()/2
	for _, rates := range [][]float64{{0.5}, {low}, {high}, {lowest, 1.0 / 3}} {
		camera, v := viewTogether(t, footage, AtRates(Options{}, true, rates...), AtRates(Options{}, false, rates...))
		for n := range frames {
			camera.Send(n, n)
			if got, want := v[0].After(n+1), v[1].After(n+1); !slices.Equal(got, want) {
				t.Fatalf("at rates %v, packet %d gave %v, want %v", rates, n, got, want)
			}
		}
		if decoded := v[0].Decoded.Load(); v[0].Damaged.Load() > 0 || rates[0] == 0.5 && decoded > frames*6/10 {
			t.Errorf("at rates %v, %d of %d frames were decoded, and %d damaged", rates, decoded, frames, v[0].Damaged.Load())
		}
	}
}

// A relay's omissions show only in the decoder, and the network's losses in the packets' numbers.
func checkNoDamageIsHidden(t *testing.T, footage *testmedia.Footage) {
	clean := CleanFrames(t, footage)
	for seed, rate := range []float64{0.45, 0.8, 2.3} {
		options := Options{KeepDamaged: seed == 1}
		camera, v := viewTogether(t, footage, AtRates(options, true, rate), Options{KeyframesOnly: true})
		random, sent := rand.New(rand.NewPCG(5, uint64(seed))), 0
		for n := range 4 * testmedia.CameraFrames {
			switch fault := random.IntN(40); {
			case fault == 0 && n < 3*testmedia.CameraFrames && n%10 != 0 && footage.Tuning == "":
			case fault == 1 && n < 3*testmedia.CameraFrames:
				camera.Send(n, n, n)
			default:
				camera.Send(n, n)
				sent++
			}
		}
		for i, least := range []int{int(rate * 10), 15} {
			frames := v[i].After(sent)
			for _, f := range frames {
				number, isClean := clean[f.Sum]
				if !f.Damaged && (!isClean || number != int(f.PTS/(100*time.Millisecond))%testmedia.CameraFrames) {
					t.Errorf("source %d at rate %g: %+v is not what was filmed", i, rate, f)
				}
			}
			if len(frames) < least {
				t.Errorf("source %d at rate %g: only %d frames came", i, rate, len(frames))
			}
		}
	}
}

func TestHeldPacketsAreDecodedWhenAKeyframeIsLate(t *testing.T) {
	camera, v := viewTogether(t, testmedia.Footage{}.Film(t), AtRates(Options{}, true, 1/7.5))
	camera.Send(0, 49)
	camera.Show(testmedia.Footage{Tuning: "keyint=50"}.Film(t))
	camera.Send(50, 59)
	v[0].After(60)
	if v[0].Decoded.Load() != 10 {
		t.Errorf("%d frames were decoded, want those before the GOP's length was known", v[0].Decoded.Load())
	}
	camera.Send(60, 75)
	if frame := <-v[0].Frames; frame.Index != 75 || frame.Number() != 25 {
		t.Errorf("got frame %d, which shows %d", frame.Index, frame.Number())
	}
}

func checkKeyframesComeAtOnce(t *testing.T, footage *testmedia.Footage) {
	clean := CleanFrames(t, footage)
	camera, v := viewTogether(t, footage, Options{KeyframesOnly: true})
	var got, want []string
	for n := range 2 * testmedia.CameraFrames {
		camera.Send(n, n)
		for _, f := range v[0].After(n + 1) {
			got = append(got, fmt.Sprint(n, f.Index, f.PTS, clean[f.Sum]))
		}
		// The frames before a keyframe of an open GOP are sent after it, so either way the nth packet completes it.
		if n%10 == 0 || footage.Codec == "mjpeg" {
			want = append(want, fmt.Sprint(n, n, time.Duration(n)*100*time.Millisecond, n%testmedia.CameraFrames))
		}
	}
	if !slices.Equal(got, want) || int(v[0].Decoded.Load()) != len(want) || v[0].Damaged.Load() > 0 {
		t.Errorf("got %q after decoding %d, want %q", got, v[0].Decoded.Load(), want)
	}
}

func TestKeyframesComeFromOtherLiveInputs(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "160x96", Tuning: "bframes=3:b-adapt=0:open-gop=1"}.Film(t)
	clean := CleanFrames(t, footage)
	broadcast, camera := (&testmedia.Broadcast{Footage: footage}).Start(t), (&testmedia.Camera{Footage: footage}).Start(t)
	senders := map[string]func(int, testmedia.Loss){broadcast.URL: broadcast.SendLosing, camera.URL: camera.SendLosing}
	for source, send := range senders {
		v, n := View(t, Options{Source: source, RTSPClient: "ffmpeg", KeyframesOnly: true, Lossless: true}), 0
		step := func() {
			for end := n + 10; n < end; n++ {
				send(n, NoLoss)
			}
		}
		v.Join(step)
		last := v.Join(step)
		for range 6 {
			frame := v.Join(step)
			number, isClean := clean[frame.Sum]
			if !isClean || number != (clean[last.Sum]+10)%testmedia.CameraFrames || frame.Index != last.Index+10 {
				t.Errorf("%s: frame %d shows %d, and follows frame %d", source, frame.Index, number, last.Index)
			}
			last = frame
		}
	}
}

func TestAGOPMayOutlastTheTimeouts(t *testing.T) {
	const timeout = time.Minute
	footage := testmedia.Footage{}.Film(t)
	for _, options := range []Options{{KeyframesOnly: true}, AtRates(Options{}, true, 1)} {
		clock := &ManualClock{}
		options.StallTimeout, options.StartTimeout, options.Clock = timeout, timeout, clock
		camera, v := viewTogether(t, footage, options)
		camera.Send(0, 10)
		for n := 11; n <= 20; n++ {
			v[0].Await(n)
			clock.Pass(t, timeout*15/100)
			camera.Send(n, n)
		}
		WantNumbers(t, v[0].Until(20), []int{0, 10, 20})
	}
}

func TestACameraWithoutKeyframesIsNamedAsSuch(t *testing.T) {
	refreshing := testmedia.Footage{Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t)
	camera, v := viewTogether(t, refreshing, Options{KeyframesOnly: true})
	camera.Send(3, 49)
	v[0].WantFailure(failure.Unsupported, "intra refresh in place of keyframes")

	// x265 does not even mark its refreshes.
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t)
	clock := &ManualClock{}
	camera, v = viewTogether(t, footage, Options{KeyframesOnly: true, StartTimeout: time.Minute, Clock: clock})
	camera.Send(3, 49)
	v[0].Await(len(Span(3, 49)))
	clock.Pass(t, time.Minute)
	v[0].WantFailure(failure.Stalled, "keyframes_only")
}
