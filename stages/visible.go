package stages

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

// maxCorners keeps a polygon within a sample's room in a header. Only three or more turns can need more.
const maxCorners = 16

// beforePadding notes which part of the frame is left. Once padding surrounds the image, its edges no longer tell.
func (p *pass) beforePadding() {
	polygon := p.row.Visible
	if polygon == nil {
		width, height := p.frame.Upright()
		polygon = [][2]float32{{0, 0}, {float32(width), 0}, {float32(width), float32(height)}, {0, float32(height)}}
	}
	m, before := plan.Invert(p.row.ToSource), polygon
	for _, edge := range [...][3]float64{
		{m[0], m[1], m[2]}, {-m[0], -m[1], float64(p.Out.Width) - m[2]},
		{m[3], m[4], m[5]}, {-m[3], -m[4], float64(p.Out.Height) - m[5]},
	} {
		polygon = cutPolygon(polygon, edge)
	}
	switch {
	case len(polygon) == 0:
		p.row.Visible = [][2]float32{{0, 0}}
	case len(polygon) <= maxCorners && !slices.Equal(polygon, before):
		p.row.Visible = polygon
	}
}

// cutPolygon returns the part of a convex polygon where ax+by+c is not negative, for an edge [a b c].
func cutPolygon(polygon [][2]float32, edge [3]float64) (part [][2]float32) {
	const rounding = 1e-6
	depth := func(at [2]float32) float64 {
		return float64(edge[0]*float64(at[0])) + float64(edge[1]*float64(at[1])) + edge[2]
	}
	isOutside := func(at [2]float32) bool { return depth(at) < -rounding }
	if !slices.ContainsFunc(polygon, isOutside) {
		return polygon
	}
	from := polygon[len(polygon)-1]
	for _, to := range polygon {
		if isOutside(from) != isOutside(to) {
			share := min(max(depth(from)/(depth(from)-depth(to)), 0), 1)
			along := func(i int) float32 { return float32(float64(from[i]) + float64(share*float64(to[i]-from[i]))) }
			part = append(part, [2]float32{along(0), along(1)})
		}
		if !isOutside(to) {
			part = append(part, to)
		}
		from = to
	}
	return slices.Compact(part)
}
