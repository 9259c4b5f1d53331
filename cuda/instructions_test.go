//go:build cuda && long

package cuda

import (
	"encoding/binary"
	"strings"
	"testing"
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/sass"
)

// launchOf returns the kernel and the launch of a plan of one pass, for one frame.
func launchOf(t *testing.T, bound *plan.Plan) (string, *sass.Launch) {
	const tables = 1 << 40
	g := compile(bound, true)
	if len(g.tasks) != 1 || g.tasks[0].measuring > 0 {
		t.Fatal("the plan takes more than the one launch that would be counted")
	}
	p := &packer{memory: make([]byte, g.tableBytes), address: tables}
	c := p.describeCall([]assignment{{&g.tasks[0], &deviceJob{job: &plan.Job{}, program: g, buffers: &buffers{}}}})
	launch := &sass.Launch{
		Grid: [3]int{c.grid[0], c.grid[1], 1}, Block: c.block, Tables: sass.Region{Address: tables, Data: p.memory},
	}
	if g.tasks[0].quad != nil {
		size := unsafe.Sizeof(p.describeQuad(nil, [3]devicePlane{}, 0)) // a test cannot name a C type
		launch.Parameter = unsafe.Slice((*byte)(c.parameter), size)
		return c.kernel, launch
	}
	launch.Parameter = unsafe.Slice((*byte)(c.parameter), 8)
	address := binary.LittleEndian.Uint64(launch.Parameter)
	launch.Descriptors = sass.Region{Address: address, Data: p.memory[address-tables:]}
	return c.kernel, launch
}

func sourcePixels(pass *plan.Pass) int { return len(tapped(pass.Columns)) * len(tapped(pass.Rows)) }

func resultPixels(pass *plan.Pass) int { return pass.Out.Width * pass.Out.Height }

func quads(pass *plan.Pass) int { return resultPixels(pass) / 4 }

// The counts are of whole launches, with 32 for each instruction that a warp issues. So they include idle lanes,
// staging, and what two blocks both read.
func TestLongInstructionCounts(t *testing.T) {
	kernels, err := sass.Assemble("kernels/pass.ptx", t.TempDir())
	must(t, err)
	const unpadded = "[resize: {width: 640, height: 360}, to_dtype: {dtype: float32, scale: true}, layout: nchw]"
	for _, c := range []struct {
		name, pipeline, pixels string
		width, height          int
		units                  func(*plan.Pass) int
		most                   float64
		before                 float64 // recorded from the same walk of commit d76b7d3's kernels, or 0 if it was not
	}{
		// Only for these two, 8-bit video, is the limit a tenth of before.
		{"imagenet, a source pixel", "imagenet", "nv12", 1920, 1080, sourcePixels, 41.3, 413.2},
		{"imagenet, a source pixel", "imagenet", "yuv420p", 1920, 1080, sourcePixels, 41.3, 413.2},
		{"imagenet, a source pixel", "imagenet", "p010", 1920, 1080, sourcePixels, 45, 375.2},
		{"imagenet, a source pixel", "imagenet", "rgb24", 1920, 1080, sourcePixels, 45, 231.6},
		{"imagenet from 1918 columns, a source pixel", "imagenet", "nv12", 1918, 1080, sourcePixels, 41.3, 0},
		{"openai_clip, a source pixel", "openai_clip", "nv12", 1920, 1080, sourcePixels, 60, 1541.5},
		{"one tap, four pixels", unpadded, "nv12", 1920, 1080, quads, 230, 329.4},
		{"two taps, four pixels", unpadded, "nv12", 2688, 1520, quads, 560, 822.4},
		{"two taps, four pixels", unpadded, "yuv420p", 2688, 1520, quads, 610, 861},
		{"warp, a pixel", "affine: {angle: 10}", "nv12", 640, 360, resultPixels, 420, 0},
		{"colour, a pixel", "color_jitter: {brightness: 0.4, saturation: 0.4}", "nv12", 640, 360, resultPixels, 180, 357},
	} {
		t.Run(c.name+", "+c.pixels, func(t *testing.T) {
			t.Parallel()
			bound := plantest.Bind(t, c.pipeline, plantest.Format(c.pixels, c.width, c.height), true)
			kernel, launch := launchOf(t, bound)
			counts, err := kernels[kernel].Count(launch)
			must(t, err)
			pass := &bound.Steps[0][0]
			if counts.StoredBytes != pass.Out.Bytes() || counts.PixelBytes+counts.StoredBytes < neededBytes(pass) {
				t.Fatalf("the walk loads %d bytes and stores %d, which is not the pass", counts.PixelBytes, counts.StoredBytes)
			}
			units := float64(c.units(pass))
			each := func(count int) float64 { return float64(sass.Lanes*count) / units }
			t.Logf("%s in %v blocks: %.1f instructions", kernel, launch.Grid, each(counts.Instructions))
			if c.before > 0 {
				t.Logf("recorded before, and not counted in this run: %.1f", c.before)
			}
			t.Logf("loads: %.2f pixel, %.2f table, %.2f descriptor, %.2f constant, %.2f shared",
				each(counts.PixelLoads), each(counts.TableLoads), each(counts.DescriptorLoads),
				each(counts.ConstantLoads), each(counts.SharedLoads))
			if each(counts.Instructions) > c.most {
				t.Errorf("want at most %g instructions", c.most)
			}
			if each(counts.DescriptorLoads) > 12 {
				t.Error("the descriptor does not stay in registers")
			}
			if strings.HasPrefix(kernel, "quad") && each(counts.PixelRuns) > 1 {
				t.Errorf("branches part a thread's loads into %.1f runs", each(counts.PixelRuns))
			}
		})
	}
}
