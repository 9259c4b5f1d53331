//go:build amd64 || arm64

package cpu

// #include "pass.h"
import "C"

import (
	"image"
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// reach returns the pixels that a warp's samples touch, or would if the source were endless.
func reach(m [6]float64, columns []int32, rows plan.Taps) (touched image.Rectangle) {
	const far = 1 << 30
	for _, x := range []int32{slices.Min(columns), slices.Max(columns)} {
		for _, y := range []int32{slices.Min(rows.First), slices.Max(rows.First) + int32(rows.Count) - 1} {
			along := func(m []float64) int { return int(min(max(m[0]*float64(x)+m[1]*float64(y)+m[2], -far), far)) }
			corner := image.Pt(along(m[:3]), along(m[3:]))
			touched = touched.Union(image.Rectangle{corner, corner}.Inset(-3))
		}
	}
	return touched
}

func (b *binding) bindWarp(pass *plan.Pass) {
	w, warp := &b.c.warp, pass.Warp
	columns := slices.Clip(b.bindBlend(&w.blend, pass.Columns, 1))
	for len(columns)%(vectorBytes/4) != 0 {
		columns = append(columns, columns[len(columns)-1])
	}
	touched := reach(warp.Matrix, columns, pass.Rows)
	bounds := warp.Bounds.Intersect(touched)
	if bounds.Empty() {
		bounds = image.Rectangle{warp.Bounds.Min, warp.Bounds.Min.Add(image.Pt(1, 1))}
	}
	b.bindReader(pass, run(bounds.Min.X, bounds.Dx()), false)

	dtype := pass.In.ValueType()
	if dtype != tensor.Uint8 && !warp.Nearest {
		dtype = tensor.Float32
	}
	w.fill, w.nearest, w._type = C.float(warp.Fill), flag(warp.Nearest), typeCode(dtype)
	w.top, w.width, w.height = C.int32_t(bounds.Min.Y), C.int32_t(bounds.Dx()), C.int32_t(bounds.Dy())
	const border = 3
	canvasPitch := pitchFor((bounds.Dx() + border) * (plan.Channels + 1) * dtype.Size())
	w.canvas_pitch, w.canvas = C.size_t(canvasPitch), b.reserve((bounds.Dy()+border)*canvasPitch)

	m, origin := warp.Matrix, bounds.Min.Sub(image.Pt(1, 1))
	m[2], m[5] = m[2]-float64(origin.X), m[5]-float64(origin.Y)
	for i, value := range m {
		w.matrix[i] = C.double(value)
	}
	// The nearest pixel must be the reference's very one, so it is found in doubles.
	shortRange := image.Rect(math.MinInt16, math.MinInt16, math.MaxInt16, math.MaxInt16)
	w.near = flag(!warp.Nearest && touched.Sub(origin).In(shortRange))
	fixed := func(step float64) []uint32 {
		table := make([]uint32, len(columns))
		for i, x := range columns {
			table[i] = uint32(int64(math.Round(step * float64(x) * (1 << 16))))
		}
		return table
	}
	w.blend.taps, w.columns = C.int32_t(len(columns)), put(&b.layout, columns)
	w.column_x, w.column_y = put(&b.layout, fixed(m[0])), put(&b.layout, fixed(m[3]))
}
