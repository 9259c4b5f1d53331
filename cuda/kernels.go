//go:build cuda

package cuda

// #include "pass.h"
import "C"

import (
	_ "embed"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

//go:embed kernels/pass.ptx
var ptx string

// kernels holds each kernel by its name.
type kernels map[string]cu.Function

var kernelNames = []string{
	"pass_uint8", "pass_uint16", "pass_floats", "pass_doubles", "sum_grays", "transpose_1", "transpose_2", "transpose_4", "transpose_8",
	"nms_decode", "nms_rank", "nms_suppress",
}

func findKernels(module cu.Module) (found kernels, err error) {
	found = kernels{}
	for _, name := range kernelNames {
		if found[name], err = module.Function(name); err != nil {
			return nil, while("finding a kernel", err)
		}
	}
	return found, nil
}

// kernelFor gives one answer for all the passes of a step, which differ only in their geometry and their draws.
func kernelFor(pass *plan.Pass) string {
	switch {
	case pass.Transposition != nil:
		return fmt.Sprint("transpose_", pass.Transposition.Size)
	case pass.Doubles || plan.IsWide(pass.Out.DType):
		return "pass_doubles"
	case pass.In.DType == tensor.Uint8:
		return "pass_uint8"
	case pass.In.DType == tensor.Uint16:
		return "pass_uint16"
	default:
		return "pass_floats"
	}
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// tileFor returns a square of about TILE_ELEMENTS, or a strip of as many if the array is narrower than that.
func tileFor(t *plan.Transposition) (rows, columns int) {
	const side = 32
	rows = min(t.Rows, max(C.TILE_ELEMENTS/t.Columns, side))
	return rows, min(t.Columns, C.TILE_ELEMENTS/rows)
}

// run queues a kernel whose blocks are width threads wide.
func (k kernels) run(name string, grid [3]int, width int, description cu.DevicePtr, stream cu.Stream) error {
	return while("launching a kernel",
		k[name].Launch(grid[0], grid[1], grid[2], width, C.THREADS/width, 1, 0, stream, []unsafe.Pointer{unsafe.Pointer(&description)}))
}

// launch queues a step whose passes are described on the device, one after the other.
func (k kernels) launch(step plan.Step, passes cu.DevicePtr, stream cu.Stream) error {
	run := func(name string, columns, rows, width int) error {
		return k.run(name, [3]int{columns, rows, len(step)}, width, passes, stream)
	}
	var width, height, tiles int
	for i := range step {
		width, height = max(width, step[i].Out.Width), max(height, step[i].Out.Height)
		if t := step[i].Transposition; t != nil {
			rows, columns := tileFor(t)
			tiles = max(tiles, t.Batches*divideUp(t.Rows, rows)*divideUp(t.Columns, columns))
		}
	}
	if tiles > 0 {
		return run(kernelFor(&step[0]), tiles, 1, C.THREADS)
	}
	if step[0].Measured() >= 0 {
		const pixelsEach = 32 // for each addition to the one sum
		if err := run("sum_grays", divideUp(width*height, pixelsEach*C.THREADS), 1, C.THREADS); err != nil {
			return err
		}
	}
	return run(kernelFor(&step[0]), divideUp(width, C.BLOCK_WIDTH), divideUp(height, C.BLOCK_HEIGHT), C.BLOCK_WIDTH)
}
