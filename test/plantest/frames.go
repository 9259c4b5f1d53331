// Package plantest holds every executor to the stages' references, on frames and chains drawn from a seed.
package plantest

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

func planar(depth, shiftX, shiftY int) tensor.Format {
	step := (depth + 7) / 8
	return tensor.Format{Model: tensor.YUV, Depth: depth, Components: [3]tensor.Component{
		{Step: step},
		{Plane: 1, Step: step, ShiftX: shiftX, ShiftY: shiftY},
		{Plane: 2, Step: step, ShiftX: shiftX, ShiftY: shiftY},
	}}
}

func semiPlanar(depth int) tensor.Format {
	format := planar(depth, 1, 1)
	u, v := &format.Components[1], &format.Components[2]
	v.Plane, v.Offset, u.Step, v.Step, format.Shift = 1, u.Step, 2*u.Step, 2*u.Step, -depth&7
	return format
}

func packed(model tensor.Model, step int, offsets ...int) tensor.Format {
	format := tensor.Format{Model: model, Depth: 8}
	for i, offset := range offsets {
		format.Components[i] = tensor.Component{Offset: offset, Step: step}
	}
	return format
}

var formats = map[string]tensor.Format{
	"yuv420p": planar(8, 1, 1), "yuv422p": planar(8, 1, 0), "yuv444p": planar(8, 0, 0), "yuv411p": planar(8, 2, 0),
	"yuv420p10": planar(10, 1, 1), "yuv422p10": planar(10, 1, 0),
	"yuv444p12": planar(12, 0, 0), "yuv444p16": planar(16, 0, 0),
	"nv12": semiPlanar(8), "p010": semiPlanar(10), "gray": packed(tensor.Gray, 1, 0, 0, 0),
	"rgb24": packed(tensor.RGB, 3, 0, 1, 2), "bgra": packed(tensor.RGB, 4, 2, 1, 0),
	"gbrp": {Depth: 8, Components: [3]tensor.Component{{Plane: 2, Step: 1}, {Step: 1}, {Plane: 1, Step: 1}}},
	"yuyv422": {Model: tensor.YUV, Depth: 8, Components: [3]tensor.Component{
		{Step: 2}, {Offset: 1, Step: 4, ShiftX: 1}, {Offset: 3, Step: 4, ShiftX: 1},
	}},
}

// Format returns an untagged format by FFmpeg's name for it.
func Format(name string, width, height int) tensor.Format {
	format := formats[name]
	format.Width, format.Height = width, height
	return format
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomFormat(r *rand.Rand) tensor.Format {
	side := func(most int) int { return 1 + r.IntN(pick(r, 3, 40, most, most)) }
	width, height := side(700), side(40)
	if r.IntN(4) == 0 {
		width, height = height, width
	}
	names := slices.Sorted(maps.Keys(formats))
	format := Format(pick(r, "rgb24", pick(r, names...), pick(r, names...), pick(r, names...)), width, height)
	format.Matrix = pick(r, tensor.Matrix{}, tensor.BT601, tensor.BT709, tensor.BT2020)
	format.FullRange = pick(r, false, true)
	if pick(r, false, true) {
		format.Orientation = randomOrientation(r)
	}
	return format
}

func randomOrientation(r *rand.Rand) tensor.Orientation {
	return tensor.Orientation{FlipX: pick(r, false, true), FlipY: pick(r, false, true), Transpose: pick(r, false, true)}
}

// Noise returns planes of random samples, many of them extreme. Each plane ends, or starts,
// at a page that cannot be read, so that a kernel which strays crashes.
func Noise(t testing.TB, r *rand.Rand, format tensor.Format) (planes [3]tensor.Plane) {
	source := plan.FrameSource(format)
	size, top := source.DType.Size(), 1<<format.Depth-1
	for i := range planes {
		rowBytes, rows := source.Extent(i)
		if rows == 0 {
			continue
		}
		stride := rowBytes + size*pick(r, 0, 0, 1, 13, 64)
		data := guarded(t, (rows-1)*stride+rowBytes, pick(r, false, true))
		for at := 0; at < len(data); at += size {
			value := r.IntN(top + 1)
			if r.IntN(8) == 0 {
				value = value % 2 * top
			}
			if size == 1 {
				data[at] = byte(value)
			} else {
				binary.LittleEndian.PutUint16(data[at:], uint16(value<<format.Shift))
			}
		}
		planes[i] = tensor.Plane{Data: data, Stride: stride}
	}
	return planes
}

func guarded(t testing.TB, size int, atEnd bool) []byte {
	page := os.Getpagesize()
	usable := (size + page - 1) / page * page
	memory, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	inside := memory[page:][:usable]
	if err := unix.Mprotect(inside, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	if atEnd {
		return inside[usable-size:]
	}
	return inside[:size]
}
