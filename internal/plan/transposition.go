package plan

// Transposition swaps the last two axes of a dense array [Batches][Rows][Columns] of elements of Size bytes.
// Every change of layout is one.
type Transposition struct{ Batches, Rows, Columns, Size int }

// MoveChannels returns the transposition that takes a shape's channels past its last spatial axes,
// of which there may be any number: to before them if first, or else from there to the end.
func MoveChannels(shape []int, spatial, size int, first bool) Transposition {
	outer, inner := shape[:len(shape)-spatial-1], shape[len(shape)-spatial-1:]
	split := 1
	if first {
		split = spatial
	}
	return Transposition{product(outer), product(inner[:split]), product(inner[split:]), size}
}

func product(extents []int) int {
	total := 1
	for _, extent := range extents {
		total *= extent
	}
	return total
}
