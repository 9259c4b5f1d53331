package stages

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const maxGain = 1e24

// pass is a plan.Pass under construction.
type pass struct {
	plan.Pass
	history
	axes   [2]axis // of the result: x, then y
	kernel kernel  // what the axes are resampled with

	erasures []*erasure

	resampled bool // or padded, which no resampling may follow either
	padded    bool
	mapped    bool // its values have been changed
	hasOps    bool // or would have with another draw
	sealed    bool // its last cast can clamp or truncate, so no arithmetic may follow
	measures  bool // it may take the mean of its whole content
	closed    bool // it may end in patches, so nothing that moves or changes pixels may follow
}

// history is what a pass hands on to the next.
type history struct {
	row          plan.Row
	frame        tensor.Format
	color        string   // empty until the frame is converted
	black, white float64  // what the frame's 0 and 255 have become in the first channel
	advice       []string // on what works, but is seldom meant
	timeFirst    bool     // a clip has its frames before its channels, even if those are planar
	trial        bool     // the frame is made up
	sizeIsMadeUp bool     // it follows from the frame or a draw of a trial, so a stage may not refuse it
}

func firstPass(frame tensor.Format, trial bool) *pass {
	width, height := frame.Upright()
	row := plan.Row{ToSource: identity, Shown: [4]float32{0, 0, float32(width), float32(height)}}
	out := plan.Image{Width: width, Height: height, Channels: plan.Channels, DType: tensor.Uint8}
	start := history{row: row, frame: frame, white: 255, trial: trial, sizeIsMadeUp: trial}
	p := newPass(plan.FrameSource(frame), out, start)
	p.Transpose = frame.Orientation.Transpose
	flipX, flipY := frame.Orientation.FlipX, frame.Orientation.FlipY
	if p.Transpose {
		flipX, flipY = flipY, flipX
	}
	p.axes[0].window.reversed, p.axes[1].window.reversed = flipX, flipY
	return p
}

// next returns the pass that reads this one's result.
func (p *pass) next(parent int) *pass {
	next := newPass(p.Out.Source(), p.Out, p.history)
	next.Parent = parent
	return next
}

func newPass(in plan.Source, out plan.Image, before history) *pass {
	p := &pass{history: before, kernel: nearestKernel}
	p.Pass = plan.Pass{In: in, Out: out, Scale: pixel{1, 1, 1}, Reference: in.Picture, Doubles: plan.IsWide(out.DType)}
	p.restart(image.Pt(out.Width, out.Height))
	return p
}

// fork returns a copy for one region of the image.
func (p *pass) fork(region string) *pass {
	part := *p
	part.Stages, part.Ops, part.row.Drawn = slices.Clone(p.Stages), slices.Clone(p.Ops), slices.Clone(p.row.Drawn)
	part.row.Region = strings.TrimPrefix(p.row.Region+"/"+region, "/")
	return &part
}

func (p *pass) apply(f formula) error {
	in := input{p.Out, p.color, p.frame}
	if err := f.lower(p); err != nil {
		return err
	}
	for c := range p.Scale {
		if max(math.Abs(p.Scale[c]), math.Abs(p.Offset[c]), math.Abs(p.white), math.Abs(p.black)) > maxGain {
			return fmt.Errorf("it scales or shifts values by more than %g", maxGain)
		}
	}
	before := p.Reference
	p.Reference = func(planes *[3]tensor.Plane) plan.Picture { return f.reference(in, before(planes)) }
	return nil
}

func (p *pass) advise(format string, args ...any) {
	p.advice = append(slices.Clip(p.advice), fmt.Sprintf(format, args...))
}

// finish returns the pass for a result that lies at start.
func (p *pass) finish(start int) plan.Pass {
	done := p.Pass
	done.Start, done.Columns, done.Rows = start, p.axes[0].taps(p.kernel), p.axes[1].taps(p.kernel)
	if p.Transpose {
		done.Columns, done.Rows = done.Rows, done.Columns
	}
	for _, e := range p.erasures {
		done.Patches = append(done.Patches, e.patches(p.Out)...)
	}
	wasPlanar := p.In.Components[0].Step == p.In.DType.Size()
	if len(p.Stages) == 1 && p.Stages[0] == "layout" && p.Out.Channels > 1 && wasPlanar != p.Out.Planar {
		in := p.Out
		in.Planar = wasPlanar
		transposition := plan.MoveChannels(in.Shape(1), 2, in.DType.Size(), p.Out.Planar)
		done.Transposition = &transposition
	}
	return done
}

// mapChannel makes each value of a channel value·scale + offset.
func (p *pass) mapChannel(c int, scale, offset float64) {
	p.Scale[c], p.Offset[c], p.mapped = p.Scale[c]*scale, p.Offset[c]*scale+offset, true
	if c == 0 {
		p.black, p.white = p.black*scale+offset, p.white*scale+offset
	}
}

type matrix [plan.Channels]pixel

func diagonal(a, b, c float64) matrix { return matrix{{a, 0, 0}, {0, b, 0}, {0, 0, c}} }

// mix makes each pixel m·pixel + offset. The scaling that was left for the end becomes part of it.
func (p *pass) mix(m matrix, offset pixel) {
	op := plan.Op{Kind: plan.Mix}
	for row := range m {
		for c, weight := range m[row] {
			op.Matrix[row][c] = float32(weight * p.Scale[c])
			offset[row] += weight * p.Offset[c]
		}
		op.Matrix[row][plan.Channels] = float32(offset[row])
	}
	p.Scale, p.Offset = pixel{1, 1, 1}, pixel{}
	p.addOp(op)
}

func (p *pass) addOp(op plan.Op) {
	if p.Scale != (pixel{1, 1, 1}) || p.Offset != (pixel{}) {
		p.mix(diagonal(1, 1, 1), pixel{})
	}
	p.Ops = append(p.Ops, op)
	p.expectOps()
}

func (p *pass) expectOps() {
	p.mapped, p.hasOps = true, true
	p.sealIfHalf()
}

// close leaves only the layout open to later stages.
func (p *pass) close() { p.closed, p.sealed, p.mapped, p.hasOps = true, true, true, true }

// sealIfHalf follows arithmetic that can leave float16's range.
func (p *pass) sealIfHalf() { p.sealed = p.sealed || p.Out.DType == tensor.Float16 }

// swapChannels exchanges the first and the last. Until channels have been mixed, that is only a matter of
// which is read first, because the colour formulas are symmetric in red and blue.
func (p *pass) swapChannels() {
	if len(p.Ops) > 0 {
		p.mix(matrix{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}, pixel{})
		return
	}
	slices.Reverse(p.Scale[:])
	slices.Reverse(p.Offset[:])
	if p.In.Model == tensor.RGB {
		slices.Reverse(p.In.Components[:])
		return
	}
	slices.Reverse(p.In.Components[1:])
	c := &p.Color
	c.FirstV, c.MiddleU, c.MiddleV, c.LastU = c.LastU, c.MiddleV, c.MiddleU, c.FirstV
}

// fillValue returns a stage's fill as the image's type holds it.
func fillValue(fill float64, dtype tensor.DType) (float32, error) {
	stored := plan.Cast(fill, dtype)
	if low, high := plan.Limits(dtype); stored != fill && !plan.IsFloat(dtype) {
		return 0, fmt.Errorf("the image is %s here, so fill must be a whole number from %.0f to %.0f, not %g",
			dtype, low, high, fill)
	}
	return float32(stored), nil
}
