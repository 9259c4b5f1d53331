package meter

import "github.com/streamd-io/streamd/stages"

// CountLeftOut adds a frame's boxes that were not tracked or cropped, whether or not it was published.
func (m *Meter) CountLeftOut(boxes stages.LeftOut) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.leftOut.Untracked += boxes.Untracked
	m.leftOut.Surplus += boxes.Surplus
	m.leftOut.Unfit += boxes.Unfit
}

// BoxesLeftOut returns the totals by reason.
func (m *Meter) BoxesLeftOut() map[string]int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return map[string]int{"tracker_full": m.leftOut.Untracked, "max_boxes": m.leftOut.Surplus, "unfit": m.leftOut.Unfit}
}
