package stages

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// The limits of one message.
const (
	MaxTensorBytes = 1 << 30
	MaxRows        = 256
)

// Binding is what a plan depends on beside its pipeline.
type Binding struct {
	Format tensor.Format
	// Fuse merges stages into passes. Without it, each stage is a pass of its own.
	Fuse bool
	// Seed, Stream and Index are all that random stages draw from.
	Seed   int64
	Stream string
	Index  int64
}

// source returns the generator for the nth random stage, so that other stages can change and leave its draws alone.
func (b *Binding) source(nth int, region string) *rand.Rand {
	seed := sha256.Sum256(fmt.Appendf(nil, "%d %q %d %d %q", b.Seed, b.Stream, b.Index, nth, region))
	return rand.New(rand.NewChaCha8(seed))
}

// IsRandom reports whether the pipeline must be bound again for each frame.
func (p *Pipeline) IsRandom() bool { return slices.ContainsFunc(p.items, isRandom) }

// Steps returns how many steps every plan of the pipeline has.
func (p *Pipeline) Steps(fuse bool) int {
	c, _ := p.try(fuse) // Parse has shown that this works
	return len(c.steps)
}

// Bind compiles the pipeline. An error starts with the place of the stage that cannot work.
func (p *Pipeline) Bind(binding Binding) (*plan.Plan, error) {
	c := &compiler{Binding: binding}
	refusal := cmp.Or(p.checkEveryDraw(binding), c.compile(p.items))
	if refusal == nil {
		refusal = p.misfit(c)
	}
	if refusal != nil {
		return nil, fmt.Errorf("%s: %s: %w", refusal.node.Place(), refusal.name, refusal.cause)
	}
	bound := c.plan()
	bound.Advice = slices.Concat(bound.Advice, p.LaterAdvice(binding.Format))
	return bound, nil
}

func (p *Pipeline) rowsFollowFrame() bool {
	return slices.ContainsFunc(p.items, func(i entry) bool { t, is := i.stage.(*tile); return is && t.Width > 0 })
}

// Rows returns how many rows each frame makes, or 0 if that follows from the frame.
func (p *Pipeline) Rows() int {
	if p.rowsFollowFrame() {
		return 0
	}
	c, _ := p.try(true)
	return len(c.rows)
}

// Fixed returns a plan of the size that every frame's has, or nil if that follows from the frame. It cannot be run.
func (p *Pipeline) Fixed() *plan.Plan {
	c, _ := p.try(true)
	if p.rowsFollowFrame() || slices.ContainsFunc(c.rows, func(row *pass) bool { return row.sizeIsMadeUp }) {
		return nil
	}
	return c.plan()
}

// Levels returns what the frame's 0 and 255 become in each channel, leaving changes of colour aside.
func (p *Pipeline) Levels() (black, white [plan.Channels]float64) {
	c, _ := p.try(false)
	white = pixel{255, 255, 255}
	for _, step := range c.steps {
		for i, scale := range step[0].Scale {
			black[i], white[i] = black[i]*scale+step[0].Offset[i], white[i]*scale+step[0].Offset[i]
		}
	}
	return black, white
}

func (c *compiler) plan() *plan.Plan {
	whole := &plan.Plan{Format: c.Format, Color: c.rows[0].color, Advice: c.rows[0].advice, TimeFirst: c.rows[0].timeFirst}
	for _, passes := range c.steps {
		step, start := make(plan.Step, len(passes)), 0
		for i, pass := range passes {
			step[i] = plan.Pass{Out: pass.Out, Start: start}
			if !c.trial { // a crop may lie outside a made-up frame
				step[i] = pass.finish(start)
			}
			start += pass.Out.Bytes()
		}
		whole.Steps = append(whole.Steps, step)
	}
	for _, pass := range c.rows {
		whole.Rows = append(whole.Rows, pass.row)
	}
	return whole
}

// try refuses only pipelines that are wrong whatever the frame.
func (p *Pipeline) try(fuse bool) (*compiler, *refusal) {
	c := &compiler{Binding: Binding{Format: tensor.Format{Width: 1, Height: 1, Depth: 8}, Fuse: fuse}, trial: true}
	return c, c.compile(p.items)
}

type refusal struct {
	entry
	cause error
}

type compiler struct {
	Binding
	trial   bool // the frame's size is made up
	steps   [][]*pass
	rows    []*pass // of the step under construction
	randoms int     // stages met so far

	startsStep []bool // for each stage that is left, after a resumption
}

// needsStep reports whether the next stage cannot join the passes under construction.
func (c *compiler) needsStep(item entry) bool {
	needs := !c.Fuse || !item.stage.(imageStage).fuses(c.rows[0])
	if len(c.startsStep) > 0 {
		needs, c.startsStep = c.startsStep[0], c.startsStep[1:]
	}
	return needs && len(c.rows[0].Stages) > 0
}

func (c *compiler) compile(items []entry) *refusal {
	c.rows = []*pass{firstPass(c.Format, c.trial)}
	var split entry
	for _, item := range items {
		if r, resumes := item.stage.(*resumption); resumes {
			c.resume(r)
			continue
		}
		if c.needsStep(item) {
			c.steps = append(c.steps, slices.Clone(c.rows))
			for parent, pass := range c.rows {
				c.rows[parent] = pass.next(parent)
			}
		}
		if err := c.add(item); err != nil {
			return &refusal{item, err}
		}
		if _, splits := item.stage.(splitter); splits {
			split = item
		}
	}
	c.steps = append(c.steps, c.rows)
	for _, row := range c.rows {
		if first := c.rows[0]; row.Out != first.Out && !row.sizeIsMadeUp {
			return &refusal{split, fmt.Errorf("the rows of a batch must end in one size, but %s is %dx%d and %s is %dx%d; "+
				"add a letterbox, or a resize with width and height", first.row.Region, first.Out.Width, first.Out.Height,
				row.row.Region, row.Out.Width, row.Out.Height)}
		}
	}
	return nil
}

func (c *compiler) add(item entry) (err error) {
	for _, row := range c.rows {
		row.Stages = append(row.Stages, item.name)
	}
	switch stage := item.stage.(type) {
	case splitter:
		err = c.split(stage)
	case random:
		err = c.draw(item.name, stage)
	case formula:
		for i := 0; i < len(c.rows) && err == nil; i++ {
			err = c.rows[i].apply(stage)
		}
	}
	if err != nil {
		return err
	}
	total := 0
	for _, row := range c.rows {
		total += row.Out.Bytes()
		if out := row.Out; max(out.Width, out.Height) > tensor.MaxSide || total > MaxTensorBytes {
			return fmt.Errorf("its result, %s, is over the limit of %d pixels a side or %d bytes; resize to less",
				out.Describe(len(c.rows)), tensor.MaxSide, MaxTensorBytes)
		}
	}
	return nil
}

func (c *compiler) draw(name string, stage random) error {
	c.randoms++
	for _, row := range c.rows {
		formulas, values, err := stage.draw(c.source(c.randoms, row.row.Region), row)
		for i := 0; i < len(formulas) && err == nil; i++ {
			err = row.apply(formulas[i])
		}
		if err != nil {
			return err
		}
		drawn := map[string]any{"stage": name}
		maps.Copy(drawn, values)
		row.row.Drawn = append(row.row.Drawn, drawn)
	}
	return nil
}

func (c *compiler) split(stage splitter) error {
	var rows []*pass
	for _, whole := range c.rows {
		regions, err := stage.split(whole.Out)
		if err != nil {
			return err
		}
		if len(rows)+len(regions) > MaxRows {
			return errTooManyRows
		}
		for _, region := range regions {
			part := whole.fork(region.name)
			if err := part.apply(&region.crop); err != nil {
				return fmt.Errorf("%s: %w", region.name, err)
			}
			part.sizeIsMadeUp = whole.sizeIsMadeUp && region.followsFrame
			rows = append(rows, part)
		}
	}
	c.rows = rows
	return nil
}

var errTooManyRows = fmt.Errorf("it makes more than the limit of %d rows; use fewer or larger ones", MaxRows)
