//go:build amd64 || arm64

package cpu

import (
	"bytes"
	"slices"
)

// picker describes how an instruction set picks scattered samples out of a row: it loads a window of
// neighbouring bytes and shuffles them, several times faster than a gather instruction.
type picker struct {
	lanes   int  // 16-bit lanes in a vector
	groups  int  // parts of a vector that each load a window of their own
	window  int  // bytes in a window
	byWords bool // a word permute comes before the byte shuffle
}

// pickTable tells the kernels, for each vector and each of its windows, where to load and how to shuffle.
type pickTable struct {
	windows  int
	each     int // bytes of shuffles for a window
	starts   []int32
	shuffles []byte
}

// table plans the picking of samples of the given size at offsets in a row.
// No window reaches past the row, unless the row is shorter than one window.
func (p picker) table(offsets []int, size, rowBytes int) pickTable {
	for len(offsets)%(2*p.lanes) != 0 { // a kernel may take two vectors at a time
		offsets = append(offsets, offsets[len(offsets)-1])
	}
	groupLanes := p.lanes / p.groups
	covers := make([][]int, 0, len(offsets)/groupLanes)
	room := make([]int, len(offsets)) // no group needs more windows than it has samples
	var table pickTable
	for group := range slices.Chunk(offsets, groupLanes) {
		cover := p.cover(room[len(covers)*groupLanes:][:0], group, size, rowBytes)
		covers = append(covers, cover)
		table.windows = max(table.windows, len(cover))
	}
	const zero = 0x80 // a shuffle index that gives 0
	// For bytes one vector is both the permute and the shuffle, since each ignores the bits that the other needs.
	vectors, each := len(offsets)/p.lanes, choose(p.byWords, size, 1)*2*p.lanes
	table.each = each
	table.shuffles = bytes.Repeat([]byte{zero}, vectors*table.windows*each)
	for vector := range vectors {
		for w := range table.windows {
			shuffle := table.shuffles[(vector*table.windows+w)*each:]
			permute := shuffle[each-2*p.lanes:]
			for group, cover := range covers[vector*p.groups:][:p.groups] {
				start := cover[min(w, len(cover)-1)] // picking a sample twice does no harm
				table.starts = append(table.starts, int32(start))
				for lane := group * groupLanes; lane < (group+1)*groupLanes; lane++ {
					at := offsets[vector*p.lanes+lane] - start
					if at < 0 || at+size > p.window {
						continue
					}
					if p.byWords {
						permute[2*lane] = zero | byte(at/2)
						at = 2*lane%16 + at%2
					}
					for b := range size {
						shuffle[2*lane+2-size+b] = byte(at + b)
					}
				}
			}
		}
	}
	return table
}

// cover fills an empty list with the starts of the fewest windows that hold all the samples.
func (p picker) cover(starts, offsets []int, size, rowBytes int) []int {
	if !slices.IsSorted(offsets) {
		offsets = slices.Sorted(slices.Values(offsets))
	}
	for _, offset := range offsets {
		if len(starts) == 0 || offset+size > starts[len(starts)-1]+p.window {
			starts = append(starts, max(min(offset, rowBytes-p.window), 0))
		}
	}
	// A load that stays within cache lines costs half as much, and a decoder's rows start on one.
	if len(starts) == 1 && offsets[len(offsets)-1]+size <= starts[0]&^(vectorBytes-1)+p.window {
		starts[0] &^= vectorBytes - 1
	}
	return starts
}
