package av_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// everyColour returns a frame of 4:2:0 that has each Y with each U and V.
func everyColour(t *testing.T) *tensor.Frame {
	const side = 4096
	decoded := av.Frame{Frame: astiav.AllocFrame()}
	decoded.SetWidth(side)
	decoded.SetHeight(side)
	decoded.SetPixelFormat(astiav.PixelFormatYuv420P)
	if err := decoded.AllocBuffer(64); err != nil {
		t.Fatal(err)
	}
	frame, err := new(av.Converter).Wrap(decoded)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(frame.Release)
	y, u, v := frame.Planes[0], frame.Planes[1], frame.Planes[2]
	for square := range side * side / 4 {
		row, column := square/(side/2), square%(side/2)
		u.Data[row*u.Stride+column], v.Data[row*v.Stride+column] = byte(square), byte(square>>8)
		for i := range 4 {
			y.Data[(2*row+i/2)*y.Stride+2*column+i%2] = byte(4*(square>>16) + i)
		}
	}
	return frame
}

// The reference and the other executors are held to the same bytes by plantest.
func TestTheKernelsGiveSwscalesBytesForEveryColour(t *testing.T) {
	if runtime.GOARCH != "amd64" || len(cpu.Levels()) == 1 {
		t.Skip("the formula is that of swscale's vector code for x86")
	}
	t.Parallel()
	executor, err := cpu.New("")
	if err != nil {
		t.Fatal(err)
	}
	frame := everyColour(t)
	links, _ := executor.Chain(1)
	rowBytes := 3 * frame.Format.Width
	job := &plan.Job{In: frame.Planes, Out: make([]byte, rowBytes*frame.Format.Height)}
	var want tensor.Plane
	for _, matrix := range plantest.Matrices {
		for _, fullRange := range []bool{false, true} {
			frame.Format.Matrix, frame.Format.FullRange = matrix, fullRange
			job.Plan = plantest.Bind(t, "[yuv_to_rgb: {like: ffmpeg}]", frame.Format, true)
			if err := plan.Run(links, job); err != nil {
				t.Fatal(err)
			}
			if want, err = frame.Swscale.ToRGB(want, matrix, fullRange); err != nil {
				t.Fatal(err)
			}
			for y := range frame.Format.Height {
				if !bytes.Equal(job.Out[y*rowBytes:][:rowBytes], want.Data[y*want.Stride:][:rowBytes]) {
					t.Fatalf("with %v and fullRange %t, row %d differs", matrix, fullRange, y)
				}
			}
		}
	}
}
