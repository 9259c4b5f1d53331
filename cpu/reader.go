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

// startReader describes whole rows of the source. With keepPixels, interleaved channels are read as one plane.
func (b *binding) startReader(pass *plan.Pass, keepPixels bool) {
	in, r := &pass.In, &b.c.reader
	*r = C.Reader{_type: typeCode(in.ValueType()), planes: plan.Channels, step: 1}
	r.model, r.sample_bytes = C.int32_t(in.Model), C.int32_t(in.DType.Size())
	for i, c := range in.Components {
		r.components[i] = C.Component{
			plane: C.int32_t(c.Plane), shift_y: C.int32_t(c.ShiftY), offset: C.int32_t(c.Offset), step: C.int32_t(c.Step),
			row_bytes: C.int32_t((in.Width-1)>>c.ShiftX*c.Step + in.DType.Size()), // from its first sample to its last
		}
	}
	switch c := &in.Components; {
	case in.Model != tensor.RGB:
		b.bindColor(pass)
	case c[0] == c[1]:
		r.planes = 1
	case keepPixels && c[0].Plane == c[1].Plane:
		rowBytes, _ := in.Extent(c[0].Plane)
		r.planes, r.step, r.components[0].offset, r.components[0].row_bytes = 1, plan.Channels, 0, C.int32_t(rowBytes)
	}
}

// bindReader chooses the cheapest way to get some columns of each row.
func (b *binding) bindReader(pass *plan.Pass, columns []int32, keepPixels bool) {
	in, r, c := &pass.In, &b.c.reader, pass.In.Components
	left, size := int(min(columns[0], columns[len(columns)-1])), in.DType.Size()
	neighbours := run(left, len(columns))
	isRun := slices.Equal(columns, neighbours)
	slices.Reverse(neighbours)
	mirrored := !isRun && !pass.Transpose && slices.Equal(columns, neighbours)
	dense := plan.Image{Channels: plan.Channels, DType: in.DType}.Source().Components
	reversed := c == [...]tensor.Component{dense[2], dense[1], dense[0]}
	inPlace := (isRun || mirrored) && in.Model == tensor.RGB && (c[0].Step == size || c == dense || reversed)
	b.startReader(pass, keepPixels || inPlace)
	switch {
	case inPlace:
		r.how, r.reversed, r.mirrored = C.READ_IN_PLACE, flag(reversed), flag(mirrored)
	case readsNeighbours(in, columns):
		r.how, r.skip = C.READ_NEIGHBOURS, C.int32_t(left%2)
	default:
		b.bindPicks(in, columns, 1)
		left = 0
	}
	r.columns = C.int32_t(len(columns))
	for i := range r.components {
		r.components[i].offset += C.int32_t((left - int(r.skip)) >> c[i].ShiftX * c[i].Step)
	}
}

// readsNeighbours reports whether columns are a run of 8-bit pixels that share their chroma in pairs.
func readsNeighbours(in *plan.Source, columns []int32) bool {
	luma, chroma := in.Components[0], in.Components[1]
	inPairs := in.Model == tensor.YUV && in.DType.Size() == 1 && luma.Step == 1 && chroma.ShiftX == 1 && chroma.Step <= 2
	return inPairs && slices.Equal(columns, run(int(columns[0]), len(columns)))
}

func (b *binding) bindBlendingReader(pass *plan.Pass, keepPixels bool) {
	r := &b.c.reader
	b.startReader(pass, keepPixels)
	columns := b.bindBlend(&r.blend, pass.Columns, int(r.step))
	sharesRows := ratio(pass.Rows) < 1.5
	r.columns = C.int32_t(len(pass.Columns.First))
	if r.blend.paired == 0 || r.model != C.RGB || r.planes == plan.Channels && !sharesRows {
		b.bindPicks(&pass.In, columns, pass.Columns.Count)
		return
	}
	// Pairs are blended as they are picked, two vectors at a time, and the row is kept for the next that needs it.
	b.bindPicks(&pass.In, columns, 2)
	r.blend.taps, r.blend.paired, r.blend.fractions = r.blend.taps/2, 0, 1
}

// bindFloatReader picks a pair of taps for each value, and gives each tap a weight.
func (b *binding) bindFloatReader(pass *plan.Pass) {
	r := &b.c.reader
	b.startReader(pass, true)
	var columns []int32
	var weights []float32
	for i := range pass.Columns.First {
		first, second, weight := between(pass.Columns, i)
		columns = append(columns, first, second)
		for range r.step {
			weights = append(weights, 1-weight, weight)
		}
	}
	b.bindPicks(&pass.In, columns, 2)
	r.blend.weights = put(&b.layout, weights)
}

// bindPicks has the reader pick columns, of which each value of the result needs a group of neighbours.
func (b *binding) bindPicks(in *plan.Source, columns []int32, group int) {
	r, size := &b.c.reader, in.DType.Size()
	r.how = choose[C.int32_t](in.ValueType().Size() == 1, C.READ_SAMPLES, C.READ_WORDS)
	pick := min(size, 2)
	offsets := make([]int, 0, roundUp(len(columns)*int(r.step)*size/pick, vectorBytes))
	for i := range int(r.planes) {
		bound, c := &r.components[i], in.Components[i]
		if i > 0 && c.Step == in.Components[i-1].Step && c.ShiftX == in.Components[i-1].ShiftX {
			twin := &r.components[i-1]
			bound.windows, bound.shuffle_bytes = twin.windows, twin.shuffle_bytes
			bound.starts, bound.shuffles = twin.starts, twin.shuffles
			continue
		}
		offsets = offsets[:0]
		for neighbours := range slices.Chunk(columns, group) {
			for _, channel := range in.Components[i:][:r.step] {
				for _, x := range neighbours {
					for part := 0; part < size; part += pick {
						offsets = append(offsets, int(x)>>c.ShiftX*c.Step+channel.Offset-int(bound.offset)+part)
					}
				}
			}
		}
		r.blend.taps = C.int32_t(len(offsets))
		var table pickTable
		if i == 1 && r.woven == 1 {
			table = b.picker.table(offsets, 2, int(bound.row_bytes)+1)
		} else {
			table = b.picker.table(offsets, pick, int(bound.row_bytes))
		}
		bound.windows, bound.shuffle_bytes = C.int32_t(table.windows), C.int32_t(table.each)
		bound.starts, bound.shuffles = put(&b.layout, table.starts), put(&b.layout, table.shuffles)
	}
}

// bindColor scales the coefficients for samples that fill 16 bits and results of 64 times a level.
func (b *binding) bindColor(pass *plan.Pass) {
	in, color, r := &pass.In, pass.Color, &b.c.reader
	if in.Depth > 8 {
		r.left_shift = C.int32_t(16 - in.Depth - in.Shift)
	}
	fixed := func(value float64, bits int) C.int16_t { return C.int16_t(math.Round(math.Ldexp(value, bits))) }
	const level = 6
	r.luma = fixed(color.Luma, level+in.Depth)
	r.bias = fixed(color.Bias+0.5, level)
	r.first_v, r.last_u = fixed(color.FirstV, level+in.Depth-1), fixed(color.LastU, level+in.Depth-1)
	r.middle_u, r.middle_v = fixed(color.MiddleU, level+in.Depth-1), fixed(color.MiddleV, level+in.Depth-1)
	if color.Floors {
		r.floors, r.bias = 1, fixed(color.Bias, level)
		// The limited range's bias has been rounded up. With a weight that is one less, all 256 lumas are exact again.
		r.luma -= choose[C.int16_t](color.Bias != 0, 1, 0)
	}
}
