package catalog

import (
	"slices"
	"strconv"
)

// counting says where a manifest's numbers start in a classes_file that has only names.
type counting int

const (
	notCounted counting = iota // the file has numbers, or the manifest has none
	fromZero
	fromOne
	fromEither // the manifest has neither 0 nor the number of names
)

// findCounting has the classes count from 1 if the labels fit them in no other way.
func (l *labeller) findCounting() counting {
	if l.given == nil || !l.given.isUnnumbered {
		return notCounted
	}
	var numbers []int
	for _, m := range l.found {
		if n, whole := wholeNumber(m.text); whole && !m.inFolder {
			numbers = append(numbers, n)
		}
	}
	switch {
	case numbers == nil:
		return notCounted
	case slices.Contains(numbers, 0):
		return fromZero
	case slices.Contains(numbers, len(l.given.names)):
		l.given.numberFrom(1)
		return fromOne
	}
	return fromEither
}

func (c *classes) numberFrom(first int) {
	clear(c.byID)
	for label := range c.names {
		c.byID[strconv.Itoa(first+label)] = label
	}
}

// MayCountFromOne reports whether its labels fit its classes_file from 1 as well as from 0, as they are taken.
func (c *Catalog) MayCountFromOne() bool { return c.counting == fromEither }

// CountLike settles that by a catalog with the same classes, as for a validation set that lacks the last class.
func (c *Catalog) CountLike(others []*Catalog) {
	i := slices.IndexFunc(others, func(other *Catalog) bool {
		return (other.counting == fromZero || other.counting == fromOne) && slices.Equal(other.Classes, c.Classes)
	})
	if i < 0 || !c.MayCountFromOne() {
		return
	}
	c.counting = others[i].counting
	if c.counting == fromOne {
		lower := make([]int, len(c.Classes))
		for label := range lower {
			lower[label] = label - 1
		}
		c.given.numberFrom(1)
		c.relabel(lower, c.Classes)
	}
}
