//go:build cuda

package cuda

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// surfaceOf copies a frame to the device as NVDEC would leave it, with so many columns cropped on the left and so many
// more in its pitch. Each plane ends with its last sample.
func surfaceOf(t *testing.T, e *executor, format tensor.Format, in [3]tensor.Plane, left, spare int) [3]tensor.Plane {
	var surface [3]tensor.Plane
	source := plan.FrameSource(format)
	for _, c := range format.Components {
		if surface[c.Plane].Device != 0 {
			continue
		}
		rowBytes, rows := source.Extent(c.Plane)
		corner, pitch := left>>c.ShiftX*c.Step, roundUp(rowBytes)+spare>>c.ShiftX*c.Step
		laidOut := make([]byte, corner+(rows-1)*pitch+rowBytes)
		for y := range rows {
			copy(laidOut[corner+y*pitch:], in[c.Plane].Data[y*in[c.Plane].Stride:][:rowBytes])
		}
		memory, free, err := e.allocateOnDevice(len(laidOut))
		must(t, err)
		t.Cleanup(free)
		must(t, plan.Copy(e, plan.Move{To: memory, From: laidOut}))
		surface[c.Plane] = tensor.Plane{Device: uintptr(addressOf(memory)) + uintptr(corner), Stride: pitch}
	}
	return surface
}

// Frames from the host always start at an aligned address, so only these show a vector load that should not be one.
func TestSurfacesWithAnyCropAndPitch(t *testing.T) {
	e := open(t).(*executor)
	for i, pipeline := range []string{
		"resize: {width: 12, height: 4, antialias: true}",
		"resize: {width: 12, height: 4, filter: bicubic}",
		"resize: {width: 12, height: 4}",
		"affine: {angle: 10}",
	} {
		for n, pixels := range []string{"nv12", "p010", "yuv420p", "yuv420p10"} {
			t.Run(pipeline+", "+pixels, func(t *testing.T) {
				format := plantest.Format(pixels, 37+(i+n)%4, 10) // so the last vector has from one pixel to four
				bound := plantest.Bind(t, pipeline, format, true)
				in := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
				want := plantest.Execute(t, e, bound, in)
				for _, c := range []struct{ left, spare int }{{0, 0}, {1, 0}, {2, 0}, {4, 0}, {0, 2}, {0, 4}, {6, 6}} {
					got := plantest.Execute(t, e, bound, surfaceOf(t, e, format, in, c.left, c.spare))
					if !bytes.Equal(got, want) {
						t.Errorf("with %+v, the tensor is not that of the frame on the host", c)
					}
				}
			})
		}
	}
}
