package strict

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

const (
	maxDepth = 32
	// maxMarks bounds the parser's memory, which is up to 1.5 kB for each. Every value, anchor and tag needs one.
	marks, maxMarks = ",:-?[{&!", 250_000
	// maxWork bounds the time. Its unit is a key, an item of a list, or so many bytes of text.
	maxWork, bytesAUnit = 4_000_000, 4
)

var errTooDeep = fmt.Errorf("the nesting is over the limit of %d levels; look for a bracket that is not closed",
	maxDepth)

var depthLimit = loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *loaderlimits.DepthContext) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return nil
}))

func (d *document) checkMarks(text []byte) bool {
	for i, c := range text {
		if strings.IndexByte(marks, c) < 0 {
			continue
		}
		d.marks++
		if d.marks > maxMarks {
			line, column := placeOf(text, i)
			d.add(line, column, fmt.Sprintf("there are too many values: the limit is %d of the marks %s", maxMarks, marks))
			d.overworked = true
			return false
		}
	}
	return true
}

// Spend counts work that is done for n, and reports whether reading may go on.
// Anchors and defaults are read once for each use, so a small document can ask for any amount.
func (n Node) Spend(work int) bool {
	r := n.document
	r.work += work
	if r.work > maxWork && !r.overworked {
		n.Errorf("with each use of an anchor, a default or a pipeline written out, "+
			"the config is over the limit of %d values", maxWork)
		r.overworked = true
	}
	if r.stopped() {
		r.added++ // what has not been read is not fit for use
	}
	return !r.stopped()
}
