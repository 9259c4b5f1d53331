package stages

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

func drawsSize(item entry) bool {
	s, is := item.stage.(*randomShortSide)
	return is && s.varies()
}

// HasRandomSize reports whether results differ in size from draw to draw. Their number of rows never does.
func (p *Pipeline) HasRandomSize() bool {
	if !slices.ContainsFunc(p.items, drawsSize) {
		return false
	}
	c, _ := p.try(true)
	return slices.ContainsFunc(c.rows, func(row *pass) bool { return row.sizeIsMadeUp })
}

// checkRandomSize refuses what one draw of a size could not bound: rows that differ in size or in number, and a
// second draw on top of the first.
func (p *Pipeline) checkRandomSize() *refusal {
	isSplit := false
	var apart *entry // draws the present size for each row
	for i, item := range p.items {
		isRandom := (&Pipeline{items: p.items[:i]}).HasRandomSize()
		if !isRandom {
			apart = nil
		}
		grid, isTile := item.stage.(*tile)
		if isRandom && (drawsSize(item) || isTile && (grid.Width > 0 || grid.FullFrame)) {
			return &refusal{item, errors.New("the image has a random size here; put a crop or a resize before it")}
		}
		if isSplit && drawsSize(item) {
			apart = &item
		}
		_, splits := item.stage.(splitter)
		isSplit = isSplit || splits
	}
	if apart != nil && p.HasRandomSize() {
		return &refusal{*apart, errors.New("each row draws its own size, and they must end in one; add a crop after it")}
	}
	return nil
}

// checkEveryDraw refuses a format that the least or the greatest size does not fit. Otherwise samples would fail
// by chance, and perhaps only after hours.
func (p *Pipeline) checkEveryDraw(binding Binding) *refusal {
	if !slices.ContainsFunc(p.items, drawsSize) {
		return nil
	}
	for end, name := range []string{"least", "greatest"} {
		items := slices.Clone(p.items)
		for i := range items {
			if s, is := items[i].stage.(*randomShortSide); is {
				least, greatest := s.limits()
				items[i].stage = s.only([]int{least, greatest}[end])
			}
		}
		c := &compiler{Binding: binding}
		refused := c.compile(items)
		if refused == nil {
			refused = p.misfit(c)
		}
		if refused != nil {
			refused.cause = fmt.Errorf("when random_short_side draws its %s size, %w", name, refused.cause)
			return refused
		}
	}
	return nil
}

// BindLargest is Bind, but if the size is random it takes the draw whose result has the most bytes.
func (p *Pipeline) BindLargest(binding Binding) (*plan.Plan, error) {
	bound, err := p.Bind(binding)
	if err != nil || !p.HasRandomSize() {
		return bound, err
	}
	last := len(p.items) - 1
	for !drawsSize(p.items[last]) {
		last--
	}
	s, pinned := p.items[last].stage.(*randomShortSide), *p
	pinned.items = slices.Clone(p.items)
	least, greatest := s.limits()
	best, most := least, 0
	for short := least; short <= greatest; short++ { // rounding can make a lesser draw's result the larger
		if !s.canDraw(short) {
			continue
		}
		pinned.items[last].stage = s.only(short)
		c := &compiler{Binding: binding}
		if c.compile(pinned.items) == nil && c.rows[0].Out.Bytes() >= most {
			best, most = short, c.rows[0].Out.Bytes()
		}
	}
	pinned.items[last].stage = s.only(best)
	return pinned.Bind(binding)
}
