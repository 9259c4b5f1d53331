package continuity

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/test/testmedia"
)

const period = 40 * time.Millisecond

func picturesOf(t *testing.T, path string) (pictures []Picture) {
	o := demux.Options{Location: location.Location{Kind: location.File, Path: path}, Log: av.NewLogCapture(slog.Default())}
	in, track, err := demux.OpenContainer(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	defer track.Free()
	reader := track.NewCounterReader()
	for p, err := in.Read(); err == nil; p, err = in.Read() {
		counters, found := p.Counters(reader)
		if !found {
			t.Fatalf("packet %d has no counters", len(pictures))
		}
		pictures = append(pictures, Picture{Counters: counters, Time: track.Time(max(p.Pts(), 0))})
		p.Free()
	}
	return pictures
}

// gapsIn returns the places of the pictures that lack something.
func gapsIn(pictures []Picture) (gaps []int) {
	var c Checker
	for i, p := range pictures {
		if c.Lacks(p) {
			gaps = append(gaps, i)
		}
	}
	return gaps
}

func TestEncodersLeaveNoGapsAndAMissingPictureDoes(t *testing.T) {
	const x264, x265 = "-c:v libx264 -x264-params scenecut=0:", "-c:v libx265 -x265-params log-level=none:scenecut=0:"
	for name, encoder := range map[string]string{
		"baseline.ts": "-profile:v baseline " + x264 + "keyint=30",
		"weights.mp4": x264 + "keyint=30:ref=4:weightp=2:bframes=3:cqm=jvt",
		"open.mkv":    x264 + "keyint=30:bframes=3:open-gop=1:interlaced=1",
		"full.mp4":    "-pix_fmt yuv444p " + x264 + "intra-refresh=1:keyint=30",
		"layers.mp4":  x265 + "keyint=30:bframes=3:b-adapt=0:temporal-layers=3",
		"closed.ts":   x265 + "keyint=30:bframes=0:open-gop=0",
		"mpeg2.ts":    "-c:v mpeg2video -g 30 -bf 2 -sc_threshold 1000000000",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pictures := picturesOf(t, testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=68x68:d=4,fade=in:0:50 "+encoder))
			if gaps := gapsIn(pictures); len(pictures) != 100 || gaps != nil {
				t.Errorf("%d pictures, with gaps at %v", len(pictures), gaps)
			}
			for first := 35; first < 65; first++ {
				for end := first + 1; end < len(pictures); end++ {
					wantReferenceMissed(t, pictures, first, end)
				}
			}
			pictures[51].Late = true
			if gaps := gapsIn(slices.Delete(pictures, 50, 51)); !slices.Equal(gaps, []int{50}) {
				t.Errorf("without picture 50, the gaps are at %v", gaps)
			}
		})
	}
}

// wantReferenceMissed leaves out a run of H.264's pictures.
func wantReferenceMissed(t *testing.T, pictures []Picture, first, end int) {
	t.Helper()
	isReference := func(p Picture) bool { return p.Reference }
	matters := !pictures[end].Restarts && slices.ContainsFunc(pictures[first:end], isReference)
	if gaps := gapsIn(slices.Concat(pictures[:first], pictures[end:])); matters && !slices.Contains(gaps, first) {
		t.Errorf("without %d to %d, the gaps are at %v", first, end-1, gaps)
	}
}

func TestTwoFieldsAreOneFrame(t *testing.T) {
	if gaps := gapsIn(picturesOf(t, testmedia.Fields(t, 40, 10))); gaps != nil {
		t.Errorf("the gaps are at %v", gaps)
	}
}

// camera numbers its pictures as most do: all are references, and none has an order of its own.
func camera(frames, gop int, jitter time.Duration) (pictures []Picture) {
	random := rand.New(rand.NewPCG(5, 6))
	for n := range frames {
		c := nal.Counters{Frame: nal.Counter{Value: n % gop % 16, Period: 16}, Reference: true, Restarts: n%gop == 0}
		late := time.Duration(random.Float64() * float64(jitter))
		pictures = append(pictures, Picture{Counters: c, Time: time.Duration(n)*period + late})
	}
	return pictures
}

func TestEveryRunThatIsLeftOutIsFoundThoughTheClockJitters(t *testing.T) {
	const gop = 50
	for _, jitter := range []time.Duration{0, time.Millisecond, period / 4} {
		for first := gop + 1; first <= 2*gop; first += 7 {
			for end := first + 1; end < 5*gop; end++ {
				gaps := gapsIn(slices.Delete(camera(end+gop, gop, jitter), first, end))
				if isKeyframe := end%gop == 0; !isKeyframe && !slices.Equal(gaps, []int{first}) {
					t.Fatalf("with a jitter of %s and without %d to %d, the gaps are at %v", jitter, first, end-1, gaps)
				}
			}
		}
	}
}

func TestAPauseThatTheDecodingTimeShowsIsNoLoss(t *testing.T) {
	pictures := camera(200, 100, 0)
	pictures[150].Late = true
	for i := 150; i < len(pictures); i++ {
		pictures[i].Time += 600 * time.Millisecond
	}
	if gaps := gapsIn(pictures); gaps != nil {
		t.Errorf("the gaps are at %v", gaps)
	}
}

func TestEverySlowerRateIsLearned(t *testing.T) {
	const gop, slowFrom = 50, 2*50 + 5
	for factor := time.Duration(2); factor <= 60; factor++ {
		pictures := camera(8*gop, gop, 0)
		for n := slowFrom; n < len(pictures); n++ {
			pictures[n].Time = pictures[n-1].Time + factor*period
		}
		if gaps := gapsIn(pictures); len(gaps) > 0 && slices.Max(gaps) > slowFrom {
			t.Errorf("at 1/%d of the rate, there are %d gaps, up to %d", factor, len(gaps), slices.Max(gaps))
		}
	}
}

func TestARateThatFollowsMotionIsNoLossWhereverItIsJoined(t *testing.T) {
	t.Parallel()
	const busyAndIdle = `-f lavfi -i testsrc2=s=68x68:d=24 -vf select=lt(mod(n\,100)\,40)+not(mod(n\,7)) -fps_mode vfr `
	for _, frames := range []string{"0", "2", "3"} {
		// No pause here is as long as a GOP less a turn of the counters, which a lost keyframe would match.
		encoder := "-c:v libx264 -x264-params scenecut=0:keyint=52:b-adapt=0:bframes=" + frames
		pictures := picturesOf(t, testmedia.FFmpeg(t, frames+".mkv", busyAndIdle+encoder))
		for first := range 100 {
			if gaps := gapsIn(pictures[first:]); gaps != nil {
				t.Errorf("with %s B-frames, the gaps are at %v from %d", frames, gaps, first)
				break
			}
		}
	}
}

func TestFrameNumbersMaySkipOrRestartWhereTheEncoderSaysSo(t *testing.T) {
	skipping, restarting := camera(40, 100, 0), camera(40, 100, 0)
	restarting[20].RestartsAfter = true
	for i := range skipping {
		skipping[i].Frame.Value, skipping[i].MaySkip = 2*i%16, true
		if i > 20 {
			restarting[i].Frame.Value = (i - 20) % 16
		}
	}
	if gapsIn(skipping) != nil || gapsIn(restarting) != nil {
		t.Error(gapsIn(skipping), gapsIn(restarting))
	}
}

// Each picture is four bytes: flags, two counters and a step of the clock.
func FuzzChecker(f *testing.F) {
	f.Add([]byte{3, 0, 0, 1, 1, 1, 2, 1, 1, 2, 4, 1, 1, 3, 6, 1, 1, 4, 8, 17})
	f.Fuzz(func(t *testing.T, data []byte) {
		var c Checker
		var p Picture
		for ; len(data) >= 4; data = data[4:] {
			is := func(bit int) bool { return data[0]>>bit&1 == 1 }
			p.Counters = nal.Counters{
				Frame: nal.Counter{Value: int(data[1] % 16), Period: 16}, Reference: is(0), Restarts: is(1),
				RestartsAfter: is(2), MaySkip: is(3), Field: is(4), Bottom: is(5),
			}
			if is(6) {
				p.Order = nal.Counter{Value: int(data[2]), Period: 256}
			}
			p.Time += time.Duration(int8(data[3])) << (data[1] / 16 * 3)
			if c.Lacks(p) && p.Restarts {
				t.Error("a keyframe lacks something")
			}
		}
	})
}
