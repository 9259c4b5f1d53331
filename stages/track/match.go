package track

import "slices"

// A track whose own box is weak must not take a neighbour's strong one. So a strong box that overlaps its course by
// less than sureIoU is worth only what it gains over the best weak one, with strongGain in its favour.
const (
	sureIoU    = 0.7
	strongGain = 1.5
)

// matcher pairs tracks with boxes. It keeps its memory from frame to frame.
type matcher struct {
	solver
	prospects    []prospect
	strong, weak optionTable
	found        []*sighting
}

// optionTable has a list of options for each track.
type optionTable struct {
	rows [][]option
	all  []option // of which those are parts
}

func (o *optionTable) fill(prospects []prospect, boxes []sighting, rule round) {
	slices.SortFunc(boxes, func(a, b sighting) int { return compareAcross(&a, b.class, b.centre[0]) })
	o.rows, o.all = o.rows[:0], slices.Grow(o.all[:0], len(prospects)*maxOptions)
	for i := range prospects {
		room := o.all[i*maxOptions : i*maxOptions : (i+1)*maxOptions]
		o.rows = append(o.rows, prospects[i].options(room, boxes, rule))
	}
}

// match returns for each track the box that continues it, or nil. The strong boxes are assigned first, and the weak
// ones then to the tracks that are left. It sorts both lists.
func (m *matcher) match(tracks []*track, strong, weak []sighting) []*sighting {
	m.prospects, m.found = m.prospects[:0], m.found[:0]
	for _, t := range tracks {
		m.prospects, m.found = append(m.prospects, t.prospect()), append(m.found, nil)
	}
	m.strong.fill(m.prospects, strong, strongRound)
	m.weak.fill(m.prospects, weak, weakRound)
	for row := range tracks {
		m.discount(row, strong)
	}
	for row, taken := range m.assign(m.strong.rows, len(strong)) {
		if taken >= 0 {
			m.found[row], m.weak.rows[row] = &strong[taken], nil
		}
	}
	for row, taken := range m.assign(m.weak.rows, len(weak)) {
		if taken >= 0 {
			m.found[row] = &weak[taken]
		}
	}
	return m.found
}

// discount lowers the gains of a track's doubtful strong boxes. The solver takes none that is then worth nothing.
func (m *matcher) discount(row int, strong []sighting) {
	forgone := 0.0
	for _, each := range m.weak.rows[row] {
		forgone = max(forgone, each.gain-strongGain)
	}
	for i, each := range m.strong.rows[row] {
		if forgone > 0 && m.prospects[row].course.iou(&strong[each.column].shape) < sureIoU {
			m.strong.rows[row][i].gain -= forgone
		}
	}
}
