package motion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// meanOf works a cell out sample by sample.
func meanOf(frame *tensor.Frame, s *Sketch, cell int) float64 {
	f, weights := frame.Format, []float64{1}
	if f.Model == tensor.RGB {
		weights = []float64{0.25, 0.5, 0.25}
	}
	side, last, sum, count := min(s.side, f.Width), min(cell/s.columns*2+1, s.lines-1), 0.0, 0.0
	left, samples := min(cell%s.columns*side, f.Width-side), side
	if f.Components[0].Step > (f.Depth+7)/8 || side < s.side {
		samples = min(side, sideStep)
	}
	for _, line := range []int{max(last-1, 0), last} {
		for n := range samples {
			for i, weight := range weights {
				c := f.Components[i]
				plane := frame.Planes[c.Plane]
				at := plane.Data[(s.firstLine()+line*s.side/2)*plane.Stride+c.Offset+(left+n*(side/samples))*c.Step:]
				sum += weight * float64(at[0])
				if f.Depth > 8 {
					sum += weight * 256 * float64(at[1])
				}
			}
			count++
		}
	}
	return sum / count / math.Exp2(float64(f.Depth+f.Shift-8))
}

func TestACellIsTheMeanOfItsSamplesInEveryFormat(t *testing.T) {
	random, sketch := rand.New(rand.NewPCG(4, 4)), &Sketch{}
	names := []string{"yuv420p", "yuv420p10", "yuv444p16", "nv12", "p010", "rgb24", "bgra", "gray", "gbrp", "yuyv422"}
	for _, name := range names {
		for _, size := range [][2]int{{1, 1}, {7, 3}, {2, 700}, {64, 48}, {641, 37}, {1283, 61}, {tensor.MaxSide, 2}} {
			frame := &tensor.Frame{Format: plantest.Format(name, size[0], size[1])}
			frame.Planes = plantest.Noise(t, random, frame.Format)
			if err := sketch.Draw(frame, nil); err != nil {
				t.Fatal(err)
			}
			for cell, level := range sketch.cells {
				if want := meanOf(frame, sketch, cell); math.Abs(float64(level)-want*perLevel) > 0.6 {
					t.Fatalf("%s at %v: cell %d is %g, want %g", name, size, cell, float64(level)/perLevel, want)
				}
			}
		}
	}
}

func TestAFrameOnAGPUGivesTheSameSketchFromAFewRows(t *testing.T) {
	const address = 1 << 20
	for _, name := range []string{"nv12", "p010"} {
		frame, host, device, bytes := &tensor.Frame{Format: plantest.Format(name, 1920, 1080)}, &Sketch{}, &Sketch{}, 0
		frame.Planes = plantest.Noise(t, rand.New(rand.NewPCG(5, 5)), frame.Format)
		luma := frame.Planes[0]
		onDevice := &tensor.Frame{Format: frame.Format, Planes: [3]tensor.Plane{{Device: address, Stride: luma.Stride}}}
		err := device.Draw(onDevice, func(to []byte, from tensor.Plane, rowBytes int) error {
			for row := range len(to) / rowBytes {
				bytes += copy(to[row*rowBytes:][:rowBytes], luma.Data[int(from.Device-address)+row*from.Stride:])
			}
			return nil
		})
		if err != nil || host.Draw(frame, nil) != nil || !slices.Equal(device.cells, host.cells) ||
			bytes > len(luma.Data)/11 {
			t.Errorf("%s: got %v after %d bytes", name, err, bytes)
		}
	}
}

func BenchmarkGate(b *testing.B) {
	for name, format := range map[string]tensor.Format{
		"1080p": plantest.Format("yuv420p", 1920, 1080), "4K": plantest.Format("yuv420p", 3840, 2160),
		"1080p-10bit": plantest.Format("p010", 1920, 1080), "360p": plantest.Format("yuv420p", 640, 360),
	} {
		b.Run(name, func(b *testing.B) {
			frame := &tensor.Frame{Format: format, Planes: plantest.Noise(b, rand.New(rand.NewPCG(6, 6)), format)}
			sketch, gate := &Sketch{}, &Gate{Settings: Defaults}
			gate.Heartbeat = math.MaxInt64
			for b.Loop() {
				if err := sketch.Draw(frame, nil); err != nil {
					b.Fatal(err)
				}
				gate.Passes(sketch, 0)
			}
		})
	}
}
