//go:build cuda

package cuda

/*
#include <cuda.h>
#include "quad.h"

// gorgonia.org/cu passes only parameters of 8 bytes.
static CUresult launch_kernel(CUfunction kernel, int x, int y, int z, int width, int height, CUstream stream,
		void *parameter) {
	return cuLaunchKernel(kernel, x, y, z, width, height, 1, 0, stream, &parameter, 0);
}
*/
import "C"

import (
	_ "embed"
	"fmt"
	"regexp"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

//go:embed kernels/pass.ptx
var ptx string

// kernels holds each kernel by its name.
type kernels map[string]cu.Function

func findKernels(module cu.Module) (found kernels, err error) {
	found = kernels{}
	for _, entry := range regexp.MustCompile(`\.entry (\w+)`).FindAllStringSubmatch(ptx, -1) {
		if found[entry[1]], err = module.Function(entry[1]); err != nil {
			return nil, while("finding a kernel", err)
		}
	}
	return found, nil
}

// launch says how a pass is run. Passes whose launches are equal can share one.
type launch struct {
	step      int
	kernel    string
	grid      [2]int
	block     [2]int
	measuring int // blocks that take a mean first
}

func launchFor(t *task, step int) launch {
	out := t.Out
	if t.quad != nil {
		columns, rows := C.QUAD*C.QUAD_BLOCK_WIDTH, C.QUAD_ROWS*C.QUAD_BLOCK_HEIGHT
		grid := [2]int{ceil.Div(out.Width, columns), ceil.Div(out.Height, rows)}
		return launch{step, quadKernel(t.Pass), grid, [2]int{C.QUAD_BLOCK_WIDTH, C.QUAD_BLOCK_HEIGHT}, 0}
	}
	if move := t.Transposition; move != nil {
		rows, columns := tileFor(move)
		tiles := move.Batches * ceil.Div(move.Rows, rows) * ceil.Div(move.Columns, columns)
		return launch{step, fmt.Sprint("transpose_", move.Size), [2]int{tiles, 1}, [2]int{C.THREADS, 1}, 0}
	}
	grid := [2]int{ceil.Div(out.Width, C.BLOCK_WIDTH), ceil.Div(out.Height, C.DIRECT_ROWS*C.BLOCK_HEIGHT)}
	l := launch{step, directKernel(t.Pass), grid, [2]int{C.BLOCK_WIDTH, C.BLOCK_HEIGHT}, 0}
	if s := t.strips; s != nil {
		// A call is as wide as its widest pass, so that crops of any size can share it.
		l.kernel = fmt.Sprintf("strip_%s_%d", t.In.DType, s.sums)
		l.grid, l.block = [2]int{0, s.down}, [2]int{C.STRIP_THREADS, 1}
	}
	if t.Measured() >= 0 {
		const pixelsEach = 32 // for each addition to the one sum
		l.measuring = ceil.Div(out.Width*out.Height, pixelsEach*C.THREADS)
	}
	return l
}

func directKernel(pass *plan.Pass) string {
	switch {
	case pass.Doubles || plan.IsWide(pass.Out.DType):
		return "pass_doubles"
	case pass.In.DType != tensor.Uint8 && pass.In.DType != tensor.Uint16:
		return "pass_floats"
	case pass.Warp != nil:
		return fmt.Sprint("warp_", pass.In.DType)
	default:
		return fmt.Sprint("pass_", pass.In.DType)
	}
}

// tileFor returns a square of about TILE_ELEMENTS, or a strip of as many if the array is narrower than that.
func tileFor(t *plan.Transposition) (rows, columns int) {
	const side = 32
	rows = min(t.Rows, max(C.TILE_ELEMENTS/t.Columns, side))
	return rows, min(t.Columns, C.TILE_ELEMENTS/rows)
}

// mostPasses returns how many like it one launch can take.
func (t *task) mostPasses() int {
	if t.quad != nil {
		return C.QUADS
	}
	return 1<<16 - 1 // the depth of a grid
}

// call is a launch of so many passes.
type call struct {
	launch
	count     int
	parameter unsafe.Pointer
}

func (k kernels) make(c *call, stream cu.Stream) error {
	if c.measuring > 0 {
		if err := k.run("sum_grays", [3]int{c.measuring, 1, c.count}, C.THREADS, c.parameter, stream); err != nil {
			return err
		}
	}
	return k.runBlocks(c.kernel, [3]int{c.grid[0], c.grid[1], c.count}, c.block, c.parameter, stream)
}

// run queues a kernel whose blocks are width threads wide.
func (k kernels) run(name string, grid [3]int, width int, parameter unsafe.Pointer, stream cu.Stream) error {
	return k.runBlocks(name, grid, [2]int{width, C.THREADS / width}, parameter, stream)
}

func (k kernels) runBlocks(name string, grid [3]int, block [2]int, parameter unsafe.Pointer, stream cu.Stream) error {
	return while("launching a kernel", check(C.launch_kernel(handle[C.CUfunction](k[name]),
		C.int(grid[0]), C.int(grid[1]), C.int(grid[2]), C.int(block[0]), C.int(block[1]),
		handle[C.CUstream](stream), parameter)))
}
