package dataset

import (
	"slices"
	"testing"

	"github.com/streamd-io/streamd/dataset/framecache"
	"github.com/streamd-io/streamd/internal/plan"
)

// oneItem returns a dataset of a video that has so many frames from its 40th on.
func oneItem(s Sampling, frames int) (*Dataset, *item, *timeline) {
	s.Clip.FillIn()
	d := &Dataset{Config: &Config{Settings: Settings{Sampling: s, Batching: Batching{Outputs: []Output{{}}}}}}
	line := &timeline{first: 40, length: frames}
	return d, &item{starts: d.startsOn(line)}, line
}

func TestAChunksUsableFramesAreThoseOfAllSamples(t *testing.T) {
	for _, s := range []Sampling{
		{Clip: &plan.Clip{Frames: 5, Stride: 11, Step: 7}},
		{Clip: &plan.Clip{Frames: 2, Step: 70}},
		{Clip: &plan.Clip{Frames: 9, Stride: 7, Short: "loop"}, PerVideo: 4},
		{Clip: &plan.Clip{Frames: 3, Spread: "segments"}, PerVideo: 5},
		{Clip: &plan.Clip{Frames: 4, Spread: "even"}, PerVideo: 1},
	} {
		for _, frames := range []int{1, 50, 200} {
			d, it, line := oneItem(s, frames)
			var got, want []int
			for ordinal := range d.samplesOf(it) {
				want = union(want, d.indicesOf(Order{}, it, ordinal, line))
			}
			for number := range 256 / framecache.ChunkFrames {
				got = append(got, d.usableFrames(it, line, number)...)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v of %d frames: got %v, want %v", s.Clip, frames, got, want)
			}
		}
	}
}

func TestAMissInALongVideoCostsWhatOneInAShortVideoDoes(t *testing.T) {
	cost := func(frames int) float64 {
		d, it, line := oneItem(Sampling{Clip: &plan.Clip{Frames: 16, Step: 1}}, frames)
		return testing.AllocsPerRun(1, func() { d.usableFrames(it, line, 9) })
	}
	if short, long := cost(1e3), cost(1e6); long > 2*short {
		t.Errorf("it makes %g allocations, and %g in the short one", long, short)
	}
}
