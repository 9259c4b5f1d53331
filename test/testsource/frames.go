// Package testsource runs sources of ingest for tests, and keeps what they need of the frames.
package testsource

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
)

// Options are a source's.
type Options = ingest.Options

// Seen is what a test keeps of a frame.
type Seen struct {
	tensor.Frame
	RGB []byte // left out of a large one, since the reference is slow
	Sum uint32
}

// Look releases the frame.
func Look(t *testing.T, frame *tensor.Frame) Seen {
	defer frame.Release()
	s := Seen{Frame: *frame, Sum: Checksum(frame)}
	if frame.Format.Width*frame.Format.Height <= 80*80 {
		s.RGB = plantest.Reference(plantest.Bind(t, "[]", frame.Format, true), frame.Planes)
	}
	return s
}

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Number tells which of testmedia's numbered frames it is.
func (s Seen) Number() int {
	if s.RGB == nil {
		return -2
	}
	return testmedia.Number(float64(s.RGB[0]))
}

// Read returns a source's frames, but no more than limit.
func Read(t *testing.T, options Options, limit int) (frames []Seen, err error) {
	t.Helper()
	source, err := ingest.New(options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		frames = append(frames, Look(t, frame))
		if len(frames) == limit {
			cancel()
		}
	})
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return frames, err
}

// ReadAll ends the test if the source fails.
func ReadAll(t *testing.T, options Options) []Seen {
	t.Helper()
	frames, err := Read(t, options, -1)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

// Numbers returns that of each frame.
func Numbers(frames []Seen) (all []int) {
	for _, frame := range frames {
		all = append(all, frame.Number())
	}
	return all
}

// Span includes both ends.
func Span(first, last int) (all []int) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

// WantNumbers ends the test unless the frames have just these.
func WantNumbers(t *testing.T, frames []Seen, want ...[]int) {
	t.Helper()
	if got := Numbers(frames); !slices.Equal(got, slices.Concat(want...)) {
		t.Fatalf("got frames %v, want %v", got, want)
	}
}

// AtRates wants the first frame of each 1/rate, for any of the rates.
func AtRates(options Options, skips bool, rates ...float64) Options {
	due := func(before, elapsed time.Duration) bool {
		interval := func(at time.Duration, rate float64) int { return int((at + time.Microsecond).Seconds() * rate) }
		return slices.ContainsFunc(rates, func(rate float64) bool { return interval(elapsed, rate) > interval(before, rate) })
	}
	before := -time.Hour
	options.Wanted = func(_ int64, elapsed time.Duration) bool {
		defer func() { before = elapsed }()
		return due(before, elapsed)
	}
	if skips {
		options.Due = due
	}
	return options
}

// Shown is what must not depend on how much is decoded.
type Shown struct {
	Index   int64
	PTS     time.Duration
	Sum     uint32
	Damaged bool
}

// ShownOf keeps that of each frame.
func ShownOf(frames ...Seen) (all []Shown) {
	for _, f := range frames {
		all = append(all, Shown{f.Index, f.PTS, f.Sum, f.Damaged})
	}
	return all
}

// WantDamageMarked wants a file to fail as damaged, and each frame to be clean or marked.
func WantDamageMarked(t *testing.T, place string, clean map[uint32]int, frames []Seen, err error) {
	t.Helper()
	if ingest.Reason(err) != failure.Damaged {
		t.Errorf("%s: got %d frames, and %v", place, len(frames), err)
	}
	for _, frame := range frames {
		if _, isClean := clean[frame.Sum]; !isClean && !frame.Damaged {
			t.Errorf("%s: frame %d is wrong, and not marked", place, frame.Index)
		}
	}
}

// AwkwardPassword needs escaping everywhere.
const AwkwardPassword = "p@ss:/#?%23 +^"

// NoLoss is a testmedia.Loss.
func NoLoss(int, int) bool { return false }

// Checksum covers the pixels, and no padding.
func Checksum(frame *tensor.Frame) (sum uint32) {
	source := plan.FrameSource(frame.Format)
	for i, plane := range frame.Planes {
		rowBytes, rows := source.Extent(i)
		for y := range rows {
			sum = crc32.Update(sum, crc32.IEEETable, plane.Data[y*plane.Stride:][:rowBytes])
		}
	}
	return sum
}

// CleanFrames gives the number of each frame of footage by its checksum.
func CleanFrames(t *testing.T, footage *testmedia.Footage) map[uint32]int {
	clean := map[uint32]int{}
	for i, frame := range ReadAll(t, Options{Source: footage.Path}) {
		clean[frame.Sum] = i
	}
	return clean
}
