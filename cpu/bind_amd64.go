package cpu

// #include "pass.h"
import "C"

import (
	"math"
	"slices"
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const vectorBytes = 64

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// arena lays out a pass's tables and scratch rows in one block, each aligned for the widest vector.
type arena struct {
	size   int
	tables map[int][]byte
}

func (a *arena) reserve(size int) C.size_t {
	at := a.size
	a.size += roundUp(size, vectorBytes)
	return C.size_t(at)
}

func put[T any](a *arena, table []T) C.size_t {
	data := unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), len(table)*int(unsafe.Sizeof(table[0])))
	a.tables[a.size] = data
	return a.reserve(len(data))
}

func (a *arena) build() []byte {
	memory := make([]byte, a.size+vectorBytes)
	memory = memory[-uintptr(unsafe.Pointer(&memory[0]))%vectorBytes:]
	for at, table := range a.tables {
		copy(memory[at:], table)
	}
	return memory
}

// bindVector works out everything about a pass that is the same for each frame.
func bindVector(pass *plan.Pass, picker picker) (*C.Pass, []byte) {
	in, content := &pass.In, pass.Content
	p := &C.Pass{
		in_type: C.int32_t(in.DType.Size()), out_type: C.int32_t(pass.Out.DType.Size()), out_planar: flag(pass.Out.Planar),
		out_width: C.int32_t(pass.Out.Width), out_height: C.int32_t(pass.Out.Height),
		left: C.int32_t(content.Min.X), top: C.int32_t(content.Min.Y),
		width: C.int32_t(content.Dx()), height: C.int32_t(content.Dy()),
		fill: C.float(pass.Fill), transpose: flag(in.Orientation.Transpose),
	}
	for i, c := range in.Components {
		rowBytes, _ := in.Extent(c.Plane)
		p.scale[i], p.offset[i] = C.float(pass.Scale[i]), C.float(pass.Offset[i])
		p.components[i] = C.Component{
			plane: C.int32_t(c.Plane), offset: C.int32_t(c.Offset), step: C.int32_t(c.Step),
			shift_y: C.int32_t(c.ShiftY), row_bytes: C.int32_t(rowBytes),
		}
	}
	a := &arena{tables: map[int][]byte{}}
	columns, rows := content.Dx(), content.Dy()
	if in.Orientation.Transpose {
		columns, rows = rows, columns
	}
	p.columns, p.rows = C.int32_t(columns), C.int32_t(rows)
	bindRows(p, a, axisTaps(in.Height, rows, in.Orientation.FlipY))
	switch taps := axisTaps(in.Width, columns, in.Orientation.FlipX); {
	case readsInPlace(pass):
		p.read = C.READ_IN_PLACE
	case in.IsFloat():
		bindFloats(p, a, in, taps)
	default:
		bindIntegers(p, a, in, taps, picker)
		bindColor(p, pass)
	}
	reserveScratch(p, a)
	return p, a.build()
}

func flag(set bool) C.int32_t {
	if set {
		return 1
	}
	return 0
}

func readsInPlace(pass *plan.Pass) bool {
	in := &pass.In
	dense := plan.Image{DType: in.DType}.Source().Components
	planar := !slices.ContainsFunc(in.Components[:], func(c tensor.Component) bool { return c.Step != in.DType.Size() })
	return in.Model == tensor.RGB && in.Orientation == tensor.Orientation{} &&
		pass.Content.Dx() == in.Width && pass.Content.Dy() == in.Height && (planar || in.Components == dense)
}

func axisTaps(in, out int, flip bool) []plan.Tap {
	taps := make([]plan.Tap, out)
	for i := range taps {
		taps[i] = plan.BilinearTap(i, in, out)
		if flip {
			taps[i].First, taps[i].Second = in-1-taps[i].First, in-1-taps[i].Second
		}
	}
	return taps
}

func bindRows(p *C.Pass, a *arena, taps []plan.Tap) {
	rows := make([]C.RowTap, len(taps))
	for i, tap := range taps {
		rows[i] = C.RowTap{first: C.int32_t(tap.First), second: C.int32_t(tap.Second), weight: C.float(tap.Weight)}
	}
	p.row_taps = put(a, rows)
}

func bindFloats(p *C.Pass, a *arena, in *plan.Source, taps []plan.Tap) {
	step := in.Components[0].Step / in.DType.Size()
	var offsets []int32
	var weights []float32
	for _, tap := range taps {
		offsets, weights = append(offsets, int32(tap.First*step), int32(tap.Second*step)), append(weights, float32(tap.Weight))
	}
	p.read, p.column_offsets, p.column_weights = C.READ_FLOATS, put(a, offsets), put(a, weights)
	p.widened = a.reserve(in.Width * step * C.F32)
}

func bindIntegers(p *C.Pass, a *arena, in *plan.Source, taps []plan.Tap, picker picker) {
	// With no resizing, or at an odd whole ratio, each column is one source pixel and half the work falls away.
	paired := slices.ContainsFunc(taps, func(tap plan.Tap) bool { return tap.Weight != 0 })
	var pixels []int
	var weights []int16
	for _, tap := range taps {
		const one = 1 << 14
		second := int16(math.Round(tap.Weight * one))
		pixels, weights = append(pixels, tap.First), append(weights, one-second, second)
		if paired {
			pixels = append(pixels, tap.Second)
		}
	}
	p.read, p.paired, p.taps, p.column_weights = C.READ_INTEGERS, flag(paired), C.int32_t(len(pixels)), put(a, weights)
	for i, c := range in.Components {
		bound, size := &p.components[i], in.DType.Size()
		bound.row_bytes = C.int32_t((in.Width-1)>>c.ShiftX*c.Step + size) // from its first sample to its last
		if i > 0 && c.Step == in.Components[i-1].Step && c.ShiftX == in.Components[i-1].ShiftX {
			twin := &p.components[i-1]
			bound.windows, bound.starts, bound.shuffles = twin.windows, twin.starts, twin.shuffles
			continue
		}
		offsets := make([]int, len(pixels))
		for j, x := range pixels {
			offsets[j] = x >> c.ShiftX * c.Step
		}
		table := picker.table(offsets, size, int(bound.row_bytes))
		bound.windows, bound.starts, bound.shuffles = C.int32_t(table.windows), put(a, table.starts), put(a, table.shuffles)
	}
}

// bindColor scales the coefficients for samples that fill 16 bits and results of 64 times a level.
func bindColor(p *C.Pass, pass *plan.Pass) {
	in, color := &pass.In, pass.Color
	p.convert_color = flag(in.Model != tensor.RGB)
	if in.Depth > 8 {
		p.left_shift = C.int32_t(16 - in.Depth - in.Shift)
	}
	fixed := func(value float64, bits int) C.int16_t { return C.int16_t(math.Round(math.Ldexp(value, bits))) }
	const level = 6
	p.luma = fixed(color.Luma, level+in.Depth)
	p.bias = fixed(color.Bias+0.5, level)
	p.first_v, p.last_u = fixed(color.FirstV, level+in.Depth-1), fixed(color.LastU, level+in.Depth-1)
	p.middle_u, p.middle_v = fixed(color.MiddleU, level+in.Depth-1), fixed(color.MiddleV, level+in.Depth-1)
}

func reserveScratch(p *C.Pass, a *arena) {
	// Four bytes a column hold a float or two taps. The spare vector keeps rows off each other's cache sets.
	pitch := roundUp(4*int(max(p.out_width, p.columns)), 2*vectorBytes) + vectorBytes
	p.pitch = C.size_t(pitch)
	for _, rows := range []*C.size_t{&p.cached[0], &p.cached[1], &p.blended, &p.shuffled, &p.padding} {
		*rows = a.reserve(plan.Channels * pitch)
	}
	if p.transpose != 0 {
		turnedPitch := roundUp(int(p.columns), vectorBytes)
		p.turned_pitch = C.size_t(turnedPitch)
		p.turned = a.reserve(roundUp(int(p.rows), C.BAND_ROWS) * plan.Channels * turnedPitch)
		p.band = a.reserve(C.BAND_ROWS * plan.Channels * pitch)
	}
}
