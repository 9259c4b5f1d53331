//go:build cuda

package cuda

import (
	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
)

// program is what follows from a plan alone, and so is worked out once for all of its frames.
type program struct {
	plan   *plan.Plan
	onHost bool // its frames
	tasks  []task

	planes      [3]stagedPlane
	frameBytes  int
	tableBytes  int
	resultBytes [2]int // steps write two buffers in turn
	// Outside these rows the result is the same for every frame.
	top, bottom int
}

// task is a pass, and the kernel that runs it.
type task struct {
	*plan.Pass
	launch
	// At most one of these is set, and says which kind of kernel it has.
	quad   *quadTables
	strips *stripTables
}

// stagedPlane is where the rows of a plane that the passes read lie in a job's buffers, one after another.
type stagedPlane struct {
	start, rowBytes, pitch int
	rows                   []int32
}

func compile(p *plan.Plan, onHost bool) *program {
	g := &program{plan: p, onHost: onHost}
	for i, step := range p.Steps {
		g.resultBytes[i%2] = max(g.resultBytes[i%2], step.Bytes())
		for n := range step {
			t := task{Pass: &step[n], quad: quadTablesFor(&step[n]), strips: stripTablesFor(&step[n])}
			t.launch = launchFor(&t, i)
			g.tasks = append(g.tasks, t)
			g.tableBytes += t.tableBytes()
		}
	}
	if onHost {
		g.layOutFrame()
	}
	g.top, g.bottom = changingRows(p.Steps[len(p.Steps)-1])
	return g
}

func (g *program) bytes() int { return g.frameBytes + g.resultBytes[0] + g.resultBytes[1] }

// layOutFrame leaves out the rows that no tap reads. From 1080p to 360 rows, that is over half of the frame.
func (g *program) layOutFrame() {
	const widestLoad = 8
	first := g.tasks[:len(g.plan.Steps[0])]
	in := &first[0].In
	luma, chroma := keepRows(first)
	for i := range g.planes {
		rowBytes, count := in.Extent(i)
		plane := stagedPlane{g.frameBytes, rowBytes, ceil.Div(rowBytes, widestLoad) * widestLoad, chroma}
		switch {
		case luma == nil || count == 0:
			plane.rows = make([]int32, count)
			for row := range plane.rows {
				plane.rows[row] = int32(row)
			}
		case i == in.Components[0].Plane:
			plane.rows = luma
		}
		g.planes[i] = plane
		g.frameBytes += roundUp(len(plane.rows) * plane.pitch)
	}
}

func changingRows(step plan.Step) (top, bottom int) {
	top = step[0].Out.Height
	for i := range step {
		pass := &step[i]
		if pass.Transposition != nil || pass.Measured() >= 0 || pass.Content.Empty() {
			return 0, pass.Out.Height
		}
		top, bottom = min(top, pass.Content.Min.Y), max(bottom, pass.Content.Max.Y)
	}
	return top, bottom
}
