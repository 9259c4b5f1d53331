//go:build amd64 || arm64

package cpu

// #include "pass.h"
import "C"

import (
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// fitsCamera reports whether the loops of camera.h can make a pass's content.
func (b *binding) fitsCamera(pass *plan.Pass) bool {
	in := &pass.In
	if in.Model != tensor.YUV || in.DType.Size() != 1 || pass.Warp != nil {
		return false
	}
	narrowest := in.Width >> in.Components[1].ShiftX
	if narrowest < b.picker.window || len(pass.Columns.First) < b.picker.lanes {
		return false
	}
	if !moves(pass) {
		return pass.Rounds && blends(pass)
	}
	// Neighbours that are wanted as bytes have a loop in read.h.
	return writesFloats(pass) || !readsNeighbours(in, pass.Columns.First)
}

func writesFloats(pass *plan.Pass) bool { return isPlainPlanes(pass) && pass.Out.DType != tensor.Uint8 }

func (b *binding) bindCamera(pass *plan.Pass) {
	r := &b.c.reader
	b.startReader(pass, false)
	r.woven = flag(isWoven(&pass.In))
	order := overlapping(len(pass.Columns.First), b.picker.lanes)
	switch {
	case moves(pass) && b.isRunOfPairs(pass):
		b.startAtFirstColumn(pass)
		r.how = C.READ_CAMERA_RUN
	case moves(pass):
		b.bindPixels(pass, order)
		r.how = C.READ_CAMERA_PIXELS
	case halves(pass):
		b.startAtFirstColumn(pass)
		r.how = C.READ_CAMERA_SQUARES
	default:
		b.bindPairs(pass, order)
		r.how = C.READ_CAMERA_PAIRS
	}
}

func (b *binding) startAtFirstColumn(pass *plan.Pass) {
	for i, c := range pass.In.Components {
		b.c.reader.components[i].offset += C.int32_t(int(pass.Columns.First[0]) >> c.ShiftX * c.Step)
	}
}

// isRunOfPairs reports whether the columns are neighbours that fill a vector of bytes, and split no pair's chroma.
func (b *binding) isRunOfPairs(pass *plan.Pass) bool {
	columns := pass.Columns.First
	whole := columns[0]%2 == 0 && len(columns)%2 == 0
	return whole && len(columns) >= 2*b.picker.lanes && isDense(&pass.In) && readsNeighbours(&pass.In, columns)
}

// isDense reports whether the planes hold nothing but luma, or nothing but chroma.
func isDense(in *plan.Source) bool {
	return in.Components[0].Step == 1 && in.Components[1].Step == choose(isWoven(in), 2, 1)
}

func isWoven(in *plan.Source) bool {
	u, v := in.Components[1], in.Components[2]
	return u.Plane == v.Plane && v.Offset == u.Offset+1
}

// overlapping lists count columns in whole vectors, of which the last ends with the last column.
func overlapping(count, lanes int) []int32 {
	return slices.Concat(run(0, roundUp(count, lanes)-lanes), run(count-lanes, lanes))
}

// halves reports whether each result is the mean of four pixels that share their chroma, as at 2:1 from 4:2:0.
func halves(pass *plan.Pass) bool {
	chroma := pass.In.Components[1]
	if !isDense(&pass.In) || chroma.ShiftX != 1 || chroma.ShiftY != 1 {
		return false
	}
	for _, taps := range []plan.Taps{pass.Columns, pass.Rows} {
		for i, first := range taps.First {
			if _, _, weight := between(taps, i); weight != 0.5 || first != taps.First[0]&^1+2*int32(i) {
				return false
			}
		}
	}
	return true
}

func (b *binding) bindPixels(pass *plan.Pass, order []int32) {
	taps := make([]int32, len(order))
	for i, column := range order {
		taps[i] = pass.Columns.First[column]
	}
	b.bindPicks(&pass.In, taps, 1)
}

// bindPairs gives each column two taps, and two weights of a byte that add up to 256.
func (b *binding) bindPairs(pass *plan.Pass, order []int32) {
	const whole = 256
	taps := make([]int32, 0, 2*len(order))
	weights := make([]uint8, 2*len(order))
	for i, column := range order {
		first, second, weight := between(pass.Columns, int(column))
		share := int(math.Round(float64(weight) * whole))
		// A byte cannot hold the whole weight, so such a tap is taken twice.
		switch share {
		case 0:
			second, share = first, whole/2
		case whole:
			first, share = second, whole/2
		}
		taps = append(taps, first, second)
		at := 2 * packedPlace(i, b.picker.lanes)
		weights[at], weights[at+1] = uint8(whole-share), uint8(share)
	}
	b.bindPicks(&pass.In, taps, 2)
	b.c.reader.blend.weights = put(&b.layout, weights)
}

// packedPlace is where column i lands when two vectors of pairs are narrowed to one, four from each in turn.
func packedPlace(i, lanes int) int {
	half := lanes / 2
	vector, inVector := i%lanes/half, i%half
	return i - i%lanes + inVector/4*8 + vector*4 + inVector%4
}
