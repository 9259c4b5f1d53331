package track

import (
	"cmp"
	"slices"
)

// option is a column that a row may take, and what that is worth.
type option struct {
	column int
	gain   float64
}

// column is the solver's state for one of them.
type column struct {
	row         int     // that has it, or -1
	gain, price float64 // what it is worth to that row, and what it costs any

	// These are of the search that has last reached it.
	reachedBy, settledBy int // one more than the row that searched
	loss                 float64
	from                 int // the row that would take it
	gainThen             float64
}

// step is a column on the frontier of a search.
type step struct {
	column int
	loss   float64
}

// solver finds the assignment of greatest total gain by shortest augmenting paths, as Jonker and Volgenant do.
// It looks only at the options that are listed, so objects that are far apart cost each other nothing.
type solver struct {
	columns  []column
	taken    []int // by each row
	frontier []step
	settled  []int
}

// assign returns the column that each row takes, or -1. The result is good until the next call.
func (s *solver) assign(options [][]option, columns int) []int {
	s.columns, s.taken = s.columns[:0], s.taken[:0]
	for range columns + len(options) { // each row has a further one of its own, which stands for taking none
		s.columns = append(s.columns, column{row: -1})
	}
	for row := range options {
		s.taken = append(s.taken, -1)
		s.augment(s.search(row, options, columns))
	}
	for row, taken := range s.taken {
		if taken >= columns {
			s.taken[row] = -1
		}
	}
	return s.taken
}

// search returns the free column that a new row reaches with the least loss, if other rows make way for it.
func (s *solver) search(start int, options [][]option, columns int) int {
	mark := start + 1
	s.frontier, s.settled = s.frontier[:0], s.settled[:0]
	for row, loss := start, 0.0; ; {
		s.reach(mark, row, loss, option{column: columns + row})
		for _, each := range options[row] {
			s.reach(mark, row, loss, each)
		}
		nearest := s.nearest(mark)
		found := &s.columns[nearest]
		if found.row < 0 {
			return nearest
		}
		found.settledBy = mark
		s.settled = append(s.settled, nearest)
		row, loss = found.row, found.loss+found.gain-found.price
	}
}

func (s *solver) reach(mark, row int, loss float64, to option) {
	c := &s.columns[to.column]
	loss += c.price - to.gain
	if c.settledBy == mark || c.reachedBy == mark && c.loss <= loss {
		return
	}
	c.reachedBy, c.loss, c.from, c.gainThen = mark, loss, row, to.gain
	descending := func(each step, loss float64) int { return cmp.Compare(loss, each.loss) }
	place, _ := slices.BinarySearchFunc(s.frontier, loss, descending)
	s.frontier = slices.Insert(s.frontier, place, step{to.column, loss})
}

func (s *solver) nearest(mark int) int {
	for {
		last := s.frontier[len(s.frontier)-1]
		s.frontier = s.frontier[:len(s.frontier)-1]
		if s.columns[last.column].settledBy != mark {
			return last.column
		}
	}
}

// augment moves each row along the path to a free column, and raises the prices of those that were fought over.
func (s *solver) augment(free int) {
	for _, each := range s.settled {
		s.columns[each].price += s.columns[free].loss - s.columns[each].loss
	}
	for free >= 0 {
		c := &s.columns[free]
		c.row, c.gain = c.from, c.gainThen
		free, s.taken[c.row] = s.taken[c.row], free
	}
}
