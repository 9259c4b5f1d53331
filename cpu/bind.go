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

// binding is everything about a pass that is the same for each frame.
type binding struct {
	c *C.Pass
	layout
	picker picker
}

func (b *binding) bind(pass *plan.Pass) {
	*b.c = C.Pass{}
	b.tables, b.scratch = b.tables[:0], 0
	if t := pass.Transposition; t != nil {
		b.c.transposition = C.Transposition{
			C.size_t(t.Batches), C.size_t(t.Rows), C.size_t(t.Columns), C.size_t(t.Size),
		}
		return
	}
	b.bindResult(pass)
	p := b.c
	// Pixels that arrive interleaved stay so if that is how they are wanted.
	keepPixels := pass.Out.Interleaved() && len(pass.Ops) == 0 && !pass.Transpose
	switch {
	case pass.Warp != nil:
		p.make = choose[C.int32_t](moves(pass), C.MAKE_BY_WARPING, C.MAKE_BY_WARPING_AND_BLENDING)
		b.bindWarp(pass)
	case b.fitsCamera(pass):
		p.make, p.finishes = C.MAKE_FROM_CAMERA, flag(isPlainPlanes(pass))
		b.bindCamera(pass)
	case moves(pass):
		p.make = C.MAKE_BY_MOVING
		b.bindReader(pass, pass.Columns.First, keepPixels)
	case pass.Rounds && pass.In.ValueType() == tensor.Uint8 && blends(pass):
		p.make = C.MAKE_BY_BLENDING
		b.bindBlendingReader(pass, keepPixels)
	case pass.In.ValueType() == tensor.Float32 && blends(pass) && ratio(pass.Rows) >= 1:
		p.make = C.MAKE_BY_BLENDING_FLOATS
		b.bindFloatReader(pass)
	default:
		p.make = C.MAKE_BY_FILTERING
		b.bindFilter(pass, keepPixels)
	}
	r := &p.reader
	picksPlanes := r.how == C.READ_SAMPLES && r._type == C.U8 && r.planes == plan.Channels
	if p.make <= C.MAKE_BY_BLENDING && picksPlanes && r.blend.fractions == 0 {
		p.make, p.finishes = C.MAKE_DIRECTLY, flag(isPlainPlanes(pass))
	}
	p.upward = flag(b.flipsInPlace(pass))
	if p.make != C.MAKE_BY_FILTERING {
		b.bindRows(pass.Rows)
	}
	if b.makesTheResult(pass) && pass.Content.Dx() == pass.Out.Width {
		rowBytes, _ := pass.Out.Strides()
		below := roundUp(2*vectorBytes, rowBytes) / rowBytes
		p.direct_rows = C.int32_t(pass.Content.Dy() - below)
	}
	b.reserveRows(pass)
}

// flipsInPlace reports whether whole rows are taken as they lie, from the last to the first. Those are walked
// in the source's order, since reading backward costs more than writing backward.
func (b *binding) flipsInPlace(pass *plan.Pass) bool {
	rows := pass.Rows.First
	inPlace := b.c.make == C.MAKE_BY_MOVING && b.c.reader.how == C.READ_IN_PLACE
	return inPlace && !pass.Transpose && rows[0] > rows[len(rows)-1]
}

// moves reports whether each result is one source pixel.
func moves(pass *plan.Pass) bool { return pass.Columns.Count == 1 && pass.Rows.Count == 1 }

func scales(pass *plan.Pass) bool {
	return pass.Scale != [...]float64{1, 1, 1} || pass.Offset != [plan.Channels]float64{}
}

// isPlainPlanes reports whether the result is three planes that an Output can write.
func isPlainPlanes(pass *plan.Pass) bool {
	out := pass.Out
	fits := out.DType == tensor.Float32 || out.DType == tensor.Float16 && fitsFloat16(pass) ||
		out.DType == tensor.Uint8 && !scales(pass)
	return fits && out.Planar && out.Channels == plan.Channels && len(pass.Ops) == 0 && !pass.Doubles && !pass.Transpose
}

// fitsFloat16 reports whether no level is scaled beyond float16's range, so that none needs a clamp.
func fitsFloat16(pass *plan.Pass) bool {
	const greatest = 65504
	for c, scale := range pass.Scale {
		if math.Abs(scale)*math.MaxUint8+math.Abs(pass.Offset[c]) > greatest {
			return false
		}
	}
	return true
}

// makesTheResult reports whether rows of content are made just as the tensor holds them.
func (b *binding) makesTheResult(pass *plan.Pass) bool {
	p, r := b.c, &b.c.reader
	unchanged := len(pass.Ops) == 0 && !scales(pass) && !pass.Transpose
	return unchanged && p.make <= C.MAKE_BY_BLENDING_FLOATS && r.skip == 0 &&
		r._type == p.out_type && r.planes == p.out_planes && r.step == p.out_step
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func typeCode(dtype tensor.DType) C.int32_t { return C.int32_t(plan.TypeCode(dtype)) }

func (b *binding) bindResult(pass *plan.Pass) {
	out, content := pass.Out, pass.Content
	step := choose(out.Interleaved(), plan.Channels, 1)
	*b.c = C.Pass{
		columns: C.int32_t(len(pass.Columns.First)), rows: C.int32_t(len(pass.Rows.First)),
		left: C.int32_t(content.Min.X), top: C.int32_t(content.Min.Y),
		width: C.int32_t(content.Dx()), height: C.int32_t(content.Dy()),
		fill: C.float(pass.Fill), op_count: C.int32_t(len(pass.Ops)), measured: C.int32_t(pass.Measured()),
		transpose: flag(pass.Transpose), doubles: flag(pass.Doubles), floor: flag(pass.Floor),
		out_type: typeCode(out.DType), out_width: C.int32_t(out.Width), out_height: C.int32_t(out.Height),
		out_planes: C.int32_t(out.Channels / step), out_step: C.int32_t(step),
	}
	for c := range plan.Channels {
		b.c.scale[c], b.c.offset[c] = C.double(pass.Scale[c]), C.double(pass.Offset[c])
	}
	b.c.ops = put(&b.layout, pass.Ops)
}

// blends reports whether each result lies between two samples each way.
func blends(pass *plan.Pass) bool {
	isBlend := func(taps plan.Taps) bool { return taps.Count <= 2 && slices.Min(taps.Weights) >= 0 }
	return isBlend(pass.Columns) && isBlend(pass.Rows)
}

// ratio returns about how many samples there are to each result.
func ratio(taps plan.Taps) float64 {
	return float64(int(slices.Max(taps.First)-slices.Min(taps.First))+taps.Count) / float64(len(taps.First))
}

// between returns the samples behind result i of such taps, and the weight of the second.
// If one of them has all the weight it is both, so that the other is never fetched.
func between(taps plan.Taps, i int) (first, second int32, weight float32) {
	first = taps.First[i]
	switch {
	case taps.Count == 1 || taps.Weights[2*i+1] == 0:
		return first, first, 0
	case taps.Weights[2*i] == 0:
		return first + 1, first + 1, 0
	default:
		return first, first + 1, taps.Weights[2*i+1]
	}
}

func (b *binding) bindRows(taps plan.Taps) {
	rows := make([]C.RowTap, len(taps.First), len(taps.First)+1)
	for i := range rows {
		first, second, weight := between(taps, i)
		rows[i] = C.RowTap{first: C.int32_t(first), second: C.int32_t(second), weight: C.float(weight)}
	}
	if b.c.upward == 1 {
		slices.Reverse(rows)
	}
	b.c.row_taps = put(&b.layout, append(rows, rows[len(rows)-1]))
}

// bindBlend returns the columns to take taps from, for pixels of step values. At an odd whole ratio each
// result is one source pixel, and half the work falls away.
func (b *binding) bindBlend(blend *C.Blend, taps plan.Taps, step int) (columns []int32) {
	if taps.Count == 1 {
		return taps.First
	}
	columns = make([]int32, 0, 2*len(taps.First))
	weights := make([]int16, 0, 2*step*len(taps.First))
	for i := range taps.First {
		const one = 1 << 14
		first, second, weight := between(taps, i)
		columns = append(columns, first, second)
		for share := int16(math.Round(float64(weight) * one)); len(weights) < 2*step*(i+1); {
			weights = append(weights, one-share, share)
		}
	}
	blend.paired, blend.weights = 1, put(&b.layout, weights)
	return columns
}

func run(first, count int) []int32 {
	columns := make([]int32, count)
	for i := range columns {
		columns[i] = int32(first + i)
	}
	return columns
}

func (b *binding) bindFilter(pass *plan.Pass, keepPixels bool) {
	f, reader := &b.c.filter, &b.c.reader
	left := slices.Min(pass.Columns.First)
	width := int(slices.Max(pass.Columns.First)-left) + pass.Columns.Count
	b.bindReader(pass, run(int(left), width), false)
	// The kernels make four columns at once, so their weights lie side by side.
	const unroll = 4
	count := pass.Columns.Count
	first := make([]int32, roundUp(len(pass.Columns.First), unroll))
	weights := make([]float32, len(first)*count)
	for i, column := range pass.Columns.First {
		first[i] = (column - left) * int32(reader.step)
		for t, weight := range pass.Columns.Weights[i*count:][:count] {
			weights[(i/unroll*count+t)*unroll+i%unroll] = weight
		}
	}
	f.across = C.Taps{C.int32_t(count), put(&b.layout, first), put(&b.layout, weights)}
	f.down = C.Taps{C.int32_t(pass.Rows.Count), put(&b.layout, pass.Rows.First), put(&b.layout, pass.Rows.Weights)}
	f.rounds = flag(pass.Rounds)
	f.step = choose[C.int32_t](keepPixels && reader.planes*reader.step > 1, plan.Channels, 1)

	const float, lanes, stretch = 4, vectorBytes / 4, vectorBytes // the kernels sum four vectors at a time
	inSpan, outSpan := roundUp(width*int(reader.step), stretch), roundUp(len(first), unroll*lanes)
	inValues, outValues := inSpan*int(reader.planes), outSpan*plan.Channels
	ringPitch, bandPitch := pitchFor(inSpan*float), pitchFor(max(inValues, outValues)*float)
	f.in_span, f.out_span = C.int32_t(inSpan), C.int32_t(outSpan)
	f.ring_pitch, f.band_pitch = C.size_t(ringPitch), C.size_t(bandPitch)
	f.ring = b.reserve(min(pass.Rows.Count, C.RING_ROWS) * int(reader.planes) * ringPitch)
	f.band = b.reserve(lanes * bandPitch)
	f.lanes = b.reserve(inValues * vectorBytes)
	f.results = b.reserve(outValues * vectorBytes)
}

func (b *binding) reserveRows(pass *plan.Pass) {
	p := b.c
	// Four bytes hold a float32, a place or two taps.
	size := max(4, pass.In.DType.Size(), pass.Out.DType.Size())
	widest := max(p.out_width, p.columns, p.reader.columns+p.reader.skip, p.warp.blend.taps)
	pitch := pitchFor(size * roundUp(int(widest), vectorBytes))
	p.pitch = C.size_t(pitch)
	for _, rows := range []*C.size_t{
		&p.cached[0], &p.cached[1], &p.read, &p.made, &p.separated,
		&p.computed[0], &p.computed[1], &p.shuffled, &p.padding, &p.warp.places,
	} {
		*rows = b.reserve((plan.Channels + 1) * pitch)
	}
	if pass.Transpose {
		size = choose(p.make == C.MAKE_BY_FILTERING, 4, 1) // only frames lie on their side
		turnedPitch := pitchFor(size * roundUp(int(p.columns), C.BAND_ROWS))
		p.turned_pitch = C.size_t(turnedPitch)
		p.turned = b.reserve(roundUp(int(p.rows), vectorBytes) * plan.Channels * turnedPitch)
		p.band = b.reserve(C.BAND_ROWS * plan.Channels * pitch)
	}
}
