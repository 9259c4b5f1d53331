package seek

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/filter"
)

// errInterlaced ends a reading that has not asked for the neighbours of its frames.
var errInterlaced = errors.New("it is interlaced")

// readWithNeighbours also decodes the frames just before and after each, which deinterlacing needs.
// Going onward, the first of them may have been kept from the last Read.
func (r *Recording) readWithNeighbours(ctx context.Context, frames []int, isPlain bool) error {
	for len(frames) > 0 && !slices.ContainsFunc(r.around(frames[0]), r.lacks) {
		if err := r.passKept(frames[0]); err != nil {
			return err
		}
		frames = frames[1:]
	}
	if len(frames) == 0 {
		return nil
	}
	var needed []int
	for _, frame := range frames {
		needed = append(needed, r.around(frame)...)
	}
	slices.Sort(needed)
	needed = slices.Compact(needed)
	return r.read(ctx, needed[slices.IndexFunc(needed, r.lacks):], isPlain, func(number int, decoded av.Frame) error {
		r.forget(func(other int) bool { return other < number-2 || other >= number })
		r.kept[number] = decoded.Copy()
		for _, frame := range []int{number - 1, number} {
			_, isWanted := slices.BinarySearch(frames, frame)
			if isWanted && min(frame+1, len(r.index.frames)-1) == number {
				if err := r.passKept(frame); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// around returns a frame and those of its neighbours that exist.
func (r *Recording) around(frame int) []int {
	return []int{max(frame-1, 0), frame, min(frame+1, len(r.index.frames)-1)}
}

func (r *Recording) lacks(frame int) bool { return r.kept[frame].Frame == nil }

func (r *Recording) passKept(number int) error {
	frame := r.kept[number].Copy()
	defer frame.Free()
	return r.pass(number, frame, filter.Neighbours{Before: r.kept[number-1], After: r.kept[number+1]})
}

// forget frees the kept frames whose numbers a function picks.
func (r *Recording) forget(picks func(number int) bool) {
	maps.DeleteFunc(r.kept, func(number int, frame av.Frame) bool {
		isPicked := picks(number)
		if isPicked {
			frame.Free()
		}
		return isPicked
	})
}
