package dataset

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/testmedia"
)

// chosen returns the frames of each sample of a video that has so many.
func chosen(s Sampling, frames, epoch int) (all [][]int) {
	s.Clip.FillIn()
	d, line := &Dataset{Config: &Config{Settings: Settings{Sampling: s}}}, &timeline{length: frames}
	it := &item{starts: d.startsOn(line)}
	for m := range d.samplesOf(it) {
		all = append(all, d.indicesOf(Order{Epoch: epoch}, it, m, line))
	}
	return all
}

func TestSamplersEqualTheirFormulas(t *testing.T) {
	ratio := func(a, b int) *big.Rat { return big.NewRat(int64(a), int64(b)) }
	floor := func(r *big.Rat) int { return int(new(big.Int).Div(r.Num(), r.Denom()).Int64()) }
	random := rand.New(rand.NewPCG(18, 18))
	for range 2000 {
		N, T, M, stride := 1+random.IntN(1<<random.IntN(24)), 2+random.IntN(20), 1+random.IntN(5), 1+random.IntN(4)
		L := (T-1)*stride + 1
		for spread, formula := range map[string]func(m, k int) int{
			"even":         func(_, k int) int { return floor(ratio(k*(N-1), T-1)) },
			"even_rounded": func(_, k int) int { return int(math.RoundToEven(float64(k*(N-1)) / float64(T-1))) },
			"segments": func(m, k int) int {
				place := new(big.Rat).Add(ratio(k, 1), ratio(2*m+1, 2*M))
				return floor(place.Mul(place, ratio(N, T)))
			},
			"": func(m, k int) int {
				switch {
				case N < L:
					return min(k*stride, N-1-(N-1)%stride)
				case M == 1:
					return floor(ratio(N-L, 2)) + k*stride
				default:
					return floor(ratio(m*(N-L), M-1)) + k*stride
				}
			},
		} {
			clip := &plan.Clip{Frames: T, Spread: spread}
			if spread == "" {
				clip.Stride = stride
			}
			got := chosen(Sampling{Clip: clip, PerVideo: M}, N, random.IntN(9))
			for i := range M * T {
				if m, k := i/T, i%T; got[m][k] != formula(m, k) {
					t.Fatalf("%+v of %d frames gives %v, and frame %d of clip %d is %d", clip, N, got, k, m, formula(m, k))
				}
			}
		}
	}
}

// Four segments of ten frames are 2.5 long, so frames 2 and 7 lie half in each of two.
func TestEachRandomSegmentDrawsForItself(t *testing.T) {
	const epochs = 4000
	var counts [4][10]float64
	clips := map[string]bool{}
	for epoch := range epochs {
		both := chosen(Sampling{Clip: &plan.Clip{Frames: 4, Spread: "segments"}, PerVideo: 2, Shuffle: true}, 10, epoch)
		clips[fmt.Sprint(both)] = true
		for k, frame := range both[0] {
			counts[k][frame]++
		}
	}
	for i := range 40 {
		k, frame := float64(i/10), float64(i%10)
		want := max(min(frame+1, (k+1)*2.5)-max(frame, k*2.5), 0) / 2.5
		if got := counts[i/10][i%10] / epochs; math.Abs(got-want) > 0.04 || want == 0 && got > 0 {
			t.Errorf("segment %v takes frame %v in %.2f of the epochs, want %.2f", k, frame, got, want)
		}
	}
	if len(clips) < epochs/2 {
		t.Errorf("only %d pairs of clips differ", len(clips))
	}
}

func TestPlacesSpreadsAndShortVideosInPartsAndAtRates(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 30, 30), "30.mp4").add(testmedia.Clip(t, "b.mp4", 5, 5), "5.mp4")
	for _, test := range []struct{ rows, keys, want string }{
		{"30.mp4\n5.mp4", "per_video: 3, clip: {frames: 3, stride: 3}",
			"[0 3 6] [11 14 17] [23 26 29] [0 3 3] [0 3 3] [0 3 3]"},
		{"30.mp4", "per_video: 1, place: even, shuffle: true, clip: {frames: 3}", "[13 14 15]"},
		{"30.mp4", "per_video: 3", "[0] [14] [29]"},
		{"30.mp4\n5.mp4", "per_video: 1, clip: {frames: 2, stride: 5, short: skip}", "[12 17]"},
		{"30.mp4\n5.mp4", "clip: {frames: 2, stride: 10}", "[0 10]"},
		{"30.mp4\n5.mp4", "clip: {frames: 2, stride: 10, short: repeat_last}", "[0 10] [0 0]"},
		{"5.mp4,x\n30.mp4,x,0.5,0.6", "clip: {frames: 5, stride: 2, short: loop}", "[0 2 4 1 3] [15 17 16 15 17]"},
		{"30.mp4\n5.mp4", "clip: {frames: 7, spread: even}", "[0 4 9 14 19 24 29] [0 0 1 2 2 3 4]"},
		{"30.mp4\n5.mp4", "clip: {frames: 7, spread: even_rounded, short: skip}", "[0 5 10 14 19 24 29]"},
		{"5.mp4", "clip: {frames: 7, spread: segments, short: loop}", "[0 1 2 3 4 0 1]"},
		{"30.mp4", "clip: {frames: 1, spread: even}", "[0]"},
		{"30.mp4", "per_video: 2, clip: {frames: 3, spread: segments}", "[2 12 22] [7 17 27]"},
		{"30.mp4,x,0.2,0.6\n30.mp4,x,0.21,0.22", "clip: {frames: 3, spread: segments}", "[8 12 16]"},
		{"30.mp4,x,0.2", "fps: 5, clip: {frames: 3, spread: even}", "[6 12 24]"},
		{"30.mp4", "fps: 3, per_video: 1, clip: {frames: 4}", "[0 10 20 20]"},
	} {
		f.write("m.csv", []byte(test.rows))
		var got []string
		for _, r := range epoch(t, f.open("manifest: m.csv, "+test.keys+", "+corner)) {
			got = append(got, fmt.Sprint(r.Indices))
			if !slices.Equal(r.numbers(), r.Indices) {
				t.Errorf("%v shows %v", r, r.numbers())
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%q with %s: got %s, want %s", test.rows, test.keys, got, test.want)
		}
	}
}

func TestPlaceAndShortEnterTheFingerprintWhereTheyChangeABatch(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 30, 30), "v/a.mp4").add(testmedia.Clip(t, "b.mp4", 5, 5), "v/b.mp4")
	groups := map[string]int{}
	for group, alike := range [][]string{
		{"clip: {frames: 4}", "clip: {frames: 4, short: loop}", "clip: {frames: 4, short: skip}, place: even"},
		{"clip: {frames: 4}, place: random"},
		{"clip: {frames: 4}, shuffle: true", "clip: {frames: 4}, shuffle: true, place: random"},
		{"clip: {frames: 4, spread: even}"},
		{"clip: {frames: 9}", "clip: {frames: 9, short: repeat_last}"},
		{"clip: {frames: 9, short: loop}"},
		{"clip: {frames: 9, short: skip}"},
	} {
		for _, keys := range alike {
			d, err := f.try("per_video: 2, " + keys)
			must(t, err)
			if other, known := groups[d.Parts.Config]; known != (keys != alike[0]) || known && other != group {
				t.Errorf("%s: known is %t, in group %d", keys, known, other)
			}
			groups[d.Parts.Config] = group
		}
	}
}
