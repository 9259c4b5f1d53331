package ingest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

var cameraKinds = []testmedia.Footage{
	{Codec: "h264"}, {Codec: "h264", Tuning: "bframes=3:b-adapt=0"}, {Codec: "h264", Tuning: "bframes=3:b-adapt=0:open-gop=1"},
	{Codec: "hevc"}, {Codec: "hevc", Tuning: "bframes=3:b-adapt=0:open-gop=1"}, {Codec: "hevc", Tuning: "bframes=3:b-adapt=0:temporal-layers=1"}, {Codec: "mjpeg"},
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
func viewTogether(t *testing.T, footage *testmedia.Footage, options ...Options) (camera *testmedia.Camera, viewings []*counting) {
	camera = (&testmedia.Camera{Footage: footage}).Start(t)
	for _, each := range options {
		each.Source = camera.URL
		viewings = append(viewings, viewCounting(t, each))
		camera.Viewer()
	}
	return camera, viewings
}

func checkNoFrameIsChangedOrDelayed(t *testing.T, footage *testmedia.Footage) {
	const frames = 2 * testmedia.CameraFrames
	random := rand.New(rand.NewPCG(8, 3))
	for _, rates := range [][]float64{{0.5}, {0.2 + random.Float64()}, {1 + 4*random.Float64()}, {0.2 + random.Float64()/2, 1.0 / 3}} {
		camera, v := viewTogether(t, footage, atRates(Options{}, true, rates...), atRates(Options{}, false, rates...))
		for n := range frames {
			camera.Send(n, n)
			if got, want := v[0].after(n+1), v[1].after(n+1); !slices.Equal(got, want) {
				t.Fatalf("at rates %v, packet %d gave %v, want %v", rates, n, got, want)
			}
		}
		if decoded := v[0].decoded.Load(); v[0].damaged.Load() > 0 || rates[0] == 0.5 && decoded > frames*6/10 {
			t.Errorf("at rates %v, %d of %d frames were decoded, and %d taken for damaged", rates, decoded, frames, v[0].damaged.Load())
		}
	}
}

// A relay's omissions show only in the decoder, and the network's losses in the packets' numbers.
func checkNoDamageIsHidden(t *testing.T, footage *testmedia.Footage) {
	clean := cleanFrames(t, footage)
	for seed, rate := range []float64{0.45, 0.8, 2.3} {
		options := Options{KeepDamaged: seed == 1}
		camera, v := viewTogether(t, footage, atRates(options, true, rate), Options{KeyframesOnly: true})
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
			frames := v[i].after(sent)
			for _, f := range frames {
				if number, isClean := clean[f.sum]; !f.damaged && (!isClean || number != int(f.pts/(100*time.Millisecond))%testmedia.CameraFrames) {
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
	camera, v := viewTogether(t, testmedia.Footage{}.Film(t), atRates(Options{}, true, 1/7.5))
	camera.Send(0, 49)
	camera.Show(testmedia.Footage{Tuning: "keyint=50"}.Film(t))
	camera.Send(50, 59)
	if v[0].after(60); v[0].decoded.Load() != 10 {
		t.Errorf("%d frames were decoded, want those before the GOP's length was known", v[0].decoded.Load())
	}
	camera.Send(60, 75)
	if frame := <-v[0].frames; frame.Index != 75 || frame.number() != 25 {
		t.Errorf("got frame %d, which shows %d", frame.Index, frame.number())
	}
}

func checkKeyframesComeAtOnce(t *testing.T, footage *testmedia.Footage) {
	clean := cleanFrames(t, footage)
	camera, v := viewTogether(t, footage, Options{KeyframesOnly: true})
	var got, want []string
	for n := range 2 * testmedia.CameraFrames {
		camera.Send(n, n)
		for _, f := range v[0].after(n + 1) {
			got = append(got, fmt.Sprint(n, f.index, f.pts, clean[f.sum]))
		}
		// The frames before a keyframe of an open GOP are sent after it, so either way it is the nth packet that completes it.
		if n%10 == 0 || footage.Codec == "mjpeg" {
			want = append(want, fmt.Sprint(n, n, time.Duration(n)*100*time.Millisecond, n%testmedia.CameraFrames))
		}
	}
	if !slices.Equal(got, want) || int(v[0].decoded.Load()) != len(want) || v[0].damaged.Load() > 0 {
		t.Errorf("got %q after decoding %d, want %q", got, v[0].decoded.Load(), want)
	}
}

func TestKeyframesComeFromOtherLiveInputs(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "160x96", Tuning: "bframes=3:b-adapt=0:open-gop=1"}.Film(t)
	clean, broadcast, camera := cleanFrames(t, footage), (&testmedia.Broadcast{Footage: footage}).Start(t), (&testmedia.Camera{Footage: footage}).Start(t)
	for source, send := range map[string]func(int, testmedia.Loss){broadcast.URL: broadcast.SendLosing, camera.URL: camera.SendLosing} {
		v, n := view(t, Options{Source: source, RTSPByFFmpeg: true, KeyframesOnly: true, Lossless: true}), 0
		step := func() {
			for end := n + 10; n < end; n++ {
				send(n, noLoss)
			}
		}
		v.join(step)
		last := v.join(step)
		for range 6 {
			frame := v.join(step)
			if number, isClean := clean[frame.sum]; !isClean || number != (clean[last.sum]+10)%testmedia.CameraFrames || frame.Index != last.Index+10 {
				t.Errorf("%s: frame %d shows %d, and follows frame %d", source, frame.Index, number, last.Index)
			}
			last = frame
		}
	}
}

func TestAGOPMayOutlastTheTimeouts(t *testing.T) {
	const timeout = time.Minute
	footage := testmedia.Footage{}.Film(t)
	for _, options := range []Options{{KeyframesOnly: true}, atRates(Options{}, true, 1)} {
		clock := &manualClock{}
		options.StallTimeout, options.StartTimeout, options.clock = timeout, timeout, clock
		camera, v := viewTogether(t, footage, options)
		camera.Send(0, 10)
		for n := 11; n <= 20; n++ {
			v[0].await(n)
			clock.pass(t, timeout*15/100)
			camera.Send(n, n)
		}
		wantNumbers(t, v[0].until(20), []int{0, 10, 20})
	}
}

func TestACameraWithoutKeyframesIsNamedAsSuch(t *testing.T) {
	camera, v := viewTogether(t, testmedia.Footage{Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t), Options{KeyframesOnly: true})
	camera.Send(3, 49)
	v[0].wantFailure(unsupported, "intra refresh in place of keyframes")

	// x265 does not even mark its refreshes.
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t)
	clock := &manualClock{}
	camera, v = viewTogether(t, footage, Options{KeyframesOnly: true, StartTimeout: time.Minute, clock: clock})
	camera.Send(3, 49)
	v[0].await(len(span(3, 49)))
	clock.pass(t, time.Minute)
	v[0].wantFailure(stalled, "keyframes_only")
}
