package stages

import (
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

func readOriented(c *candidates) bool {
	c.oriented = true
	return c.inOne(c.only(), true, 4, 1)
}

// outline is the corners of an oriented box, in order around it.
type outline [4][2]float64

// outlineOf returns a candidate's, in the tensor's pixels, which is where its angle holds.
func (c *candidates) outlineOf(row, i int) (o outline) {
	box, unit := c.box(row, i), c.unit()
	x, y := float64(box[0])*unit[0], float64(box[1])*unit[1]
	halfWidth, halfHeight := float64(box[2])*unit[0]/2, float64(box[3])*unit[1]/2
	sin, cos := math.Sincos(float64(c.extras.At(row, i, 0)))
	for corner, side := range [4][2]float64{{1, 1}, {1, -1}, {-1, -1}, {-1, 1}} {
		along, across := side[0]*halfWidth, side[1]*halfHeight
		o[corner] = [2]float64{x + along*cos - across*sin, y + along*sin + across*cos}
	}
	return o
}

// gaussian has the mean and the covariance of the points in a box.
type gaussian struct{ x, y, xx, yy, xy float64 }

func (o *outline) gaussian() gaussian {
	g := gaussian{x: (o[0][0] + o[2][0]) / 2, y: (o[0][1] + o[2][1]) / 2}
	for _, neighbour := range [2]int{1, 3} {
		dx, dy := o[neighbour][0]-o[0][0], o[neighbour][1]-o[0][1]
		g.xx, g.yy, g.xy = g.xx+dx*dx/12, g.yy+dy*dy/12, g.xy+dx*dy/12
	}
	return g
}

// reachOf returns the Bhattacharyya distance D under which ProbIoU, 1−√(1−exp(−D)), is more than a threshold.
func reachOf(iou float32) float64 { return -math.Log(1 - math.Pow(1-float64(iou), 2)) }

// isWithin reports whether the Bhattacharyya distance to another is under reach.
func (g *gaussian) isWithin(reach float64, other *gaussian) bool {
	dx, dy := g.x-other.x, g.y-other.y
	xx, yy, xy := g.xx+other.xx, g.yy+other.yy, g.xy+other.xy
	if dx*dx+dy*dy >= 4*reach*(xx+yy) { // too far, whichever way they lie
		return false
	}
	joint := xx*yy - xy*xy
	apart := (yy*dx*dx + xx*dy*dy - 2*xy*dx*dy) / joint / 4
	unlike := math.Log(joint/4/math.Sqrt((g.xx*g.yy-g.xy*g.xy)*(other.xx*other.yy-other.xy*other.xy))) / 2
	return apart+unlike < reach
}

// pickOriented has the executor rank the candidates. Then any better one suppresses, even if it was itself suppressed,
// as in the models' own post-processing.
func pickOriented(c *candidates, executor plan.Executor) ([][]plan.Box, error) {
	work := c.Suppression
	work.IoU, work.MaxDetections = suppressNothing, c.MaxCandidates
	rows, err := c.suppressOn(executor, work)
	reach := reachOf(c.IoU)
	for row, ranked := range rows {
		var kept []plan.Box
		better := map[int32][]gaussian{}
		for _, box := range ranked {
			if len(kept) == c.MaxDetections {
				break
			}
			if !plan.IsFinite(c.extras.At(row, int(box.Index), 0)) {
				continue
			}
			corners, group := c.outlineOf(row, int(box.Index)), box.Class
			if c.Agnostic {
				group = 0
			}
			own := corners.gaussian()
			overlaps := func(other gaussian) bool { return own.isWithin(reach, &other) }
			if c.IoU == suppressNothing || !slices.ContainsFunc(better[group], overlaps) {
				kept = append(kept, box)
			}
			better[group] = append(better[group], own)
		}
		rows[row] = kept
	}
	return rows, err
}

// orient gives a sighting its outline in the frame, and the upright box around that.
func (c *candidates) orient(seen *sighting) {
	o, unit := c.outlineOf(seen.row, int(seen.Index)), c.unit()
	for i, corner := range o {
		o[i] = seen.point(corner[0]/unit[0], corner[1]/unit[1])
	}
	seen.outline, seen.spread = &o, o.gaussian()
	for axis := range 2 {
		seen.Corners[axis] = float32(min(o[0][axis], o[1][axis], o[2][axis], o[3][axis]))
		seen.Corners[2+axis] = float32(max(o[0][axis], o[1][axis], o[2][axis], o[3][axis]))
	}
}

func cornersOf(_ *candidates, kept []sighting) (map[string]tensor.Tensor, error) {
	values := make([]float32, 0, len(kept)*8)
	for _, seen := range kept {
		for _, corner := range seen.outline {
			for _, value := range corner {
				values = append(values, float32(min(max(value, -math.MaxFloat32), math.MaxFloat32)))
			}
		}
	}
	return map[string]tensor.Tensor{"corners": tensor.Of(values, len(kept), 4, 2)}, nil
}
