package stages

import (
	"image"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// span is a run of samples along an axis, read forwards or backwards.
type span struct {
	start, length int
	reversed      bool
}

func (s span) at(i int) int {
	if s.reversed {
		return s.start + s.length - 1 - i
	}
	return s.start + i
}

// cut returns the part of s that is read as part.
func (s span) cut(part span) span {
	return span{min(s.at(part.start), s.at(part.start+part.length-1)), part.length, s.reversed != part.reversed}
}

// axis is what a pass does in one direction: a window of its input is resampled to size, and a view of that is kept.
type axis struct {
	window span
	size   int
	view   span
}

// taps returns the weights behind each sample of the view, with as few to a sample as the widest needs.
func (a axis) taps(k kernel) plan.Taps {
	if a.size == a.window.length {
		k = nearestKernel // which is what every kernel comes to, at less cost
	}
	taps, ends := plan.Taps{Count: 1, First: make([]int32, a.view.length)}, make([]int, a.view.length)
	_, middle := k.weights(nil, a.size/2, a.window.length, a.size) // each_box binds often, so all should not grow
	all := make([]float64, 0, a.view.length*(len(middle)+1))
	for i := range ends {
		first, before := 0, len(all)
		first, all = k.weights(all, a.view.at(i), a.window.length, a.size)
		weights := all[before:]
		if a.window.reversed {
			slices.Reverse(weights)
		}
		taps.First[i] = int32(a.window.cut(span{start: first, length: len(weights)}).start)
		taps.Count, ends[i] = max(taps.Count, len(weights)), len(all)
	}
	taps.Weights = make([]float32, a.view.length*taps.Count)
	last, before := int32(a.window.start+a.window.length-taps.Count), 0
	for i, first := range taps.First {
		taps.First[i] = min(first, last)
		for j, weight := range all[before:ends[i]] {
			taps.Weights[i*taps.Count+int(first-taps.First[i])+j] = float32(weight)
		}
		before = ends[i]
	}
	return taps
}

// transform [a b c d e f] takes (x, y) to (ax+by+c, dx+ey+f).
type transform = [6]float64

var identity = transform{1, 0, 0, 0, 1, 0}

func shift(x, y float64) transform { return transform{1, 0, x, 0, 1, y} }

// compose returns the transform that applies the given ones from the last to the first.
func compose(transforms ...transform) transform {
	m := identity
	for _, t := range transforms {
		for row := 0; row < len(m); row += 3 {
			// The conversions keep a processor from fusing, and adding 0 turns −0 into 0.
			a, b := m[row], m[row+1]
			m[row], m[row+1] = float64(a*t[0])+float64(b*t[3])+0, float64(a*t[1])+float64(b*t[4])+0
			m[row+2] += float64(a*t[2]) + float64(b*t[5])
		}
	}
	return m
}

// moveSource records a change of geometry, given as the way from the new image back to the old.
func (p *pass) moveSource(back transform) { p.row.ToSource = compose(p.row.ToSource, back) }

// restart makes the axes pass on an image of the given size as it is.
func (p *pass) restart(size image.Point) {
	for i, length := range [2]int{size.X, size.Y} {
		p.axes[i] = axis{span{length: length}, length, span{length: length}}
	}
	p.place(image.Rectangle{Max: size}, size)
}

func (p *pass) place(content image.Rectangle, size image.Point) {
	p.Content, p.Out.Width, p.Out.Height = content, size.X, size.Y
	whole := plan.Box{Corners: [4]float32{0, 0, float32(size.X), float32(size.Y)}}
	was, box := p.row.Shown, whole.Mapped(p.row.ToSource).Corners
	p.row.Shown = [4]float32{max(was[0], box[0]), max(was[1], box[1]), min(was[2], box[2]), min(was[3], box[3])}
}

func (p *pass) canCrop() bool { return !p.padded && !p.measures && !p.closed }

func (p *pass) crop(to image.Rectangle) {
	p.axes[0].view = p.axes[0].view.cut(span{start: to.Min.X, length: to.Dx()})
	p.axes[1].view = p.axes[1].view.cut(span{start: to.Min.Y, length: to.Dy()})
	p.moveSource(shift(float64(to.Min.X), float64(to.Min.Y)))
	p.place(to.Sub(to.Min), to.Size())
}

// pad is a crop that has padding wherever it reaches outside the image.
func (p *pass) pad(to image.Rectangle) {
	inside := to.Intersect(image.Rect(0, 0, p.Out.Width, p.Out.Height))
	if inside != to {
		p.beforePadding()
	}
	p.crop(inside)
	content := inside.Sub(to.Min)
	p.moveSource(shift(-float64(content.Min.X), -float64(content.Min.Y)))
	p.place(content, to.Size())
	p.padded, p.resampled = true, true
}

func (p *pass) flip(vertical bool) {
	c, back := &p.Content, identity
	if vertical {
		p.axes[1].view.reversed = !p.axes[1].view.reversed
		c.Min.Y, c.Max.Y = p.Out.Height-c.Max.Y, p.Out.Height-c.Min.Y
		back[4], back[5] = -1, float64(p.Out.Height)
	} else {
		p.axes[0].view.reversed = !p.axes[0].view.reversed
		c.Min.X, c.Max.X = p.Out.Width-c.Max.X, p.Out.Width-c.Min.X
		back[0], back[2] = -1, float64(p.Out.Width)
	}
	p.moveSource(back)
}

// canResample says whether a kernel may be applied ahead of the pass's arithmetic. Moving pixels always
// may. Blending commutes with scaling, and is cheap on a warp's result only with two taps of uint8.
func (p *pass) canResample(k kernel) bool {
	switch {
	case p.resampled || p.measures || p.closed:
		return false
	case k == nearestKernel:
		return true
	case p.Warp != nil:
		return k == bilinearKernel && !p.mapped && p.Out.DType == tensor.Uint8
	default:
		return !p.sealed && !p.hasOps
	}
}

// resample stretches the image over content, in a result of the given size.
func (p *pass) resample(k kernel, content image.Rectangle, size image.Point) {
	for i, length := range [2]int{content.Dx(), content.Dy()} {
		p.axes[i] = axis{p.axes[i].window.cut(p.axes[i].view), length, span{length: length}}
	}
	byX, byY := float64(p.Out.Width)/float64(content.Dx()), float64(p.Out.Height)/float64(content.Dy())
	stretch := transform{byX, 0, 0, 0, byY, 0}
	p.moveSource(compose(stretch, shift(-float64(content.Min.X), -float64(content.Min.Y))))
	p.place(content, size)
	p.kernel, p.resampled, p.Rounds = k, true, !plan.IsFloat(p.Out.DType)
	if k.filter == bicubic { // it overshoots
		p.sealIfHalf()
	}
}

func (p *pass) canWarp() bool { return !p.resampled && !p.mapped && p.Warp == nil }

// warp samples the image at back's image of each pixel of a result of the given size.
func (p *pass) warp(back transform, size image.Point, nearest bool, fill float32) {
	p.beforePadding()
	p.moveSource(compose(shift(0.5, 0.5), back, shift(-0.5, -0.5)))
	x, y := p.axes[0].window.cut(p.axes[0].view), p.axes[1].window.cut(p.axes[1].view)
	stored := transform{
		float64(x.at(1) - x.at(0)), 0, float64(x.at(0)),
		0, float64(y.at(1) - y.at(0)), float64(y.at(0)),
	}
	if p.Transpose {
		x, y = y, x
		stored = compose(transform{0, 1, 0, 1, 0, 0}, stored)
	}
	if nearest {
		stored = compose(shift(0.5, 0.5), stored, shift(tieBreak, tieBreak))
	}
	p.Warp = &plan.Warp{
		Matrix: compose(stored, back), Nearest: nearest, Fill: fill,
		Bounds: image.Rect(x.start, y.start, x.start+x.length, y.start+y.length),
	}
	p.Transpose = false
	p.restart(size)
}
