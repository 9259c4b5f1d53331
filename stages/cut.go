package stages

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Cut is a pipeline in two parts, so that what the first makes of a frame can be kept.
type Cut struct {
	// Head draws nothing, and makes one image.
	Head *Pipeline
	// Tail is bound to the frame's format, as the whole is, but its plans read Head's image.
	Tail *Pipeline
	// IsExact means that the two are sure to give the whole's bytes. Otherwise a value may round the other way,
	// because an executor chooses its kernel by all that a pass does.
	IsExact bool
}

// Cuts are the places at which a pipeline is worth cutting, from the first to the last.
type Cuts []*Cut

// Cuts returns those that lie before any stage that draws or makes several rows. There may be none.
func (p *Pipeline) Cuts(fuse bool) (cuts Cuts) {
	end := slices.IndexFunc(p.items, func(i entry) bool { _, is := i.stage.(formula); return !is || isRandom(i) })
	if end < 0 {
		end = len(p.items)
	}
	beforeScaling := end
	for onlyScales(p.items[beforeScaling-1]) {
		beforeScaling--
	}
	for at := 1; at <= end; at++ {
		cut, image := p.cutAt(at, fuse)
		shrinks := at > 1 && (at == beforeScaling || at == end && image.DType.Size() == 1)
		if cut.IsExact || shrinks {
			cuts = append(cuts, cut)
		}
	}
	return cuts
}

func isRandom(item entry) bool {
	_, is := item.stage.(random)
	return is
}

// onlyScales reports whether a stage does no more than what every pass ends with.
func onlyScales(item entry) bool {
	switch item.stage.(type) {
	case *toDType, *normalize, *layout:
		return true
	}
	return false
}

// cutAt cuts after so many stages. The tail keeps the whole's steps, on which the rounding depends.
func (p *Pipeline) cutAt(at int, fuse bool) (*Cut, plan.Image) {
	whole, _ := p.try(fuse)
	rest := &resumption{}
	var shared *pass // that has the head's last stage
	for _, step := range whole.steps {
		for i := range step[0].Stages {
			rest.startsStep = append(rest.startsStep, i == 0)
		}
		if shared == nil && len(rest.startsStep) >= at {
			shared = step[0]
		}
	}
	rest.startsStep, rest.planar = rest.startsStep[at:], shared.Out.Planar
	left := slices.Index(append(slices.Clone(rest.startsStep), true), true) // of that pass's stages

	head := &Pipeline{items: slices.Clone(p.items[:at])}
	made, _ := head.try(fuse)
	last := made.rows[0]
	if last.Out.Planar != rest.planar { // some kernels follow from the layout that they write
		order := map[bool]string{true: "nchw", false: "nhwc"}[rest.planar]
		head.items = append(head.items, entry{&layout{order}, "layout", p.items[0].node})
	}
	tail := &Pipeline{items: slices.Insert(slices.Clone(p.items), at, entry{stage: rest})}
	doesMore := slices.ContainsFunc(p.items[at:at+left], func(i entry) bool { return !onlyScales(i) })
	holdsLevels := last.Out.DType == tensor.Uint8 && !last.mapped && last.In.ValueType() == tensor.Uint8
	return &Cut{head, tail, left == 0 || holdsLevels && !doesMore}, last.Out
}

// Conversion returns the first stage alone, which decides what the whole reads of a frame.
func (p *Pipeline) Conversion() *Pipeline { return &Pipeline{items: p.items[:1]} }

// String is the same for pipelines whose cuts keep the same images, whatever follows those.
func (cuts Cuts) String() (text string) {
	for _, cut := range cuts {
		text += fmt.Sprintf("%q\n", cut.Head)
	}
	return text
}

// Smallest returns the cut whose image has the fewest bytes for a binding, and its head's plan.
// Of equal ones it takes the last, which leaves the least to do. Without any, the cut is nil.
func (cuts Cuts) Smallest(binding Binding) (smallest *Cut, head *plan.Plan, err error) {
	for _, cut := range cuts {
		bound, err := cut.Head.Bind(binding)
		if err != nil {
			return nil, nil, err
		}
		if head == nil || bound.Bytes() <= head.Bytes() {
			smallest, head = cut, bound
		}
	}
	return smallest, head, nil
}

// resumption stands in a tail after the head's stages, which are compiled only for what they record.
type resumption struct {
	planar     bool   // the head's image
	startsStep []bool // for each stage that follows
}

func (*resumption) meaning() string { return "" }

// resume drops the passes so far, and starts one that reads their result.
func (c *compiler) resume(r *resumption) {
	next := c.rows[0].next(0)
	kept := next.Out
	kept.Planar = r.planar
	next.In = kept.Source()
	next.Reference = next.In.Picture
	c.steps, c.rows, c.startsStep = nil, []*pass{next}, r.startsStep
}
