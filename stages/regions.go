package stages

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

type region struct {
	name string
	crop
	followsFrame bool // in its size
}

// regions has the user's names for keys, so it reads them itself.
type regions struct{ list []region }

func (*regions) meaning() string {
	return "Makes a row of the batch from each named rectangle, in the order written: " +
		"`regions: {door: {x: 40, y: 0, width: 300, height: 600}, till: {…}}`. Each takes these parameters."
}

func (s *regions) read(node strict.Node) bool {
	ok := true
	for name, rectangle := range node.Entries() {
		if len(s.list) == MaxRows {
			name.Errorf("regions: %v", errTooManyRows)
			return false
		}
		r := region{name: name.Name()}
		ok = name.CheckName() && rectangle.Decode(&r.crop) && ok
		s.list = append(s.list, r)
	}
	if len(s.list) == 0 {
		node.Errorf("regions needs at least one, such as `door: {x: 40, y: 0, width: 300, height: 600}`")
	}
	return ok && len(s.list) > 0
}

func (*regions) fuses(p *pass) bool { return p.canCrop() }

func (s *regions) split(plan.Image) ([]region, error) { return s.list, nil } //nolint:unparam // it is a splitter
