package pipeline

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
)

// contents are the plans whose results lie in a buffer, one after the other. They are noted on it only once they are whole.
type contents []*plan.Plan

func takeContents(buffer *sink.Buffer) contents {
	before, _ := buffer.SwapNote(nil).(contents)
	return before
}

// pads reports whether a result that starts at a byte would find its padding there.
func (c contents) pads(start int, next *plan.Plan) bool {
	for _, earlier := range c {
		if start == 0 {
			return earlier.PadsLike(next)
		}
		start -= earlier.Bytes()
	}
	return false
}
