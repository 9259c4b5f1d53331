package mask

import (
	"cmp"
	"slices"
)

// Encoder turns masks into run lengths. Reusing it reuses its memory.
type Encoder struct {
	logits []float32
	spans  []span
}

// span is some pixels of a mask, which are counted down each of the frame's columns in turn.
type span struct{ start, end int32 }

// Encode returns COCO's run lengths for the union of some masks in one frame: down each column in turn, and starting
// with a run of zeros. It returns nil if they would be more than most.
func (e *Encoder) Encode(parts []Mask, most int) []int32 {
	e.spans = e.spans[:0]
	for _, m := range parts {
		if !m.cells.Empty() && !e.trace(m, most/2) {
			return nil
		}
	}
	if len(parts) > 1 {
		slices.SortFunc(e.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	}
	runs, end := make([]int32, 0, 2*len(e.spans)+1), int32(0)
	for _, next := range e.spans {
		if len(runs) == 0 || next.start > end {
			runs = append(runs, next.start-end, next.end-next.start)
		} else {
			runs[len(runs)-1] += max(next.end-end, 0)
		}
		end = max(end, next.end)
	}
	if rest := int32(parts[0].frame[0]*parts[0].frame[1]) - end; rest > 0 || len(runs) == 0 {
		runs = append(runs, rest)
	}
	if len(runs) > most {
		return nil
	}
	return runs
}

func (e *Encoder) add(start, end int) {
	if last := len(e.spans) - 1; last >= 0 && e.spans[last].end == int32(start) {
		e.spans[last].end = int32(end)
	} else {
		e.spans = append(e.spans, span{int32(start), int32(end)})
	}
}

// trace adds a mask's spans, and gives up once there are more than most.
func (e *Encoder) trace(m Mask, most int) bool {
	count := m.cells.Dx() * m.cells.Dy()
	e.logits = slices.Grow(e.logits[:0], count)[:count]
	m.sum(e.logits)
	column := e.slanted
	if m.isUpright() {
		column = e.upright
	}
	traceColumn := column(m)
	for x := m.pixels.Min.X; x < m.pixels.Max.X && len(e.spans) <= most; x++ {
		traceColumn(x)
	}
	return len(e.spans) <= most
}

// slanted returns the function that traces a column pixel by pixel.
func (e *Encoder) slanted(m Mask) func(x int) {
	width := m.cells.Dx()
	return func(x int) {
		for y := m.pixels.Min.Y; y < m.pixels.Max.Y; y++ {
			u, v := m.onGrid(x, y)
			if !(u >= 0 && v >= 0 && u <= float64(m.size[0]) && v <= float64(m.size[1])) {
				continue
			}
			across, down := tapAt(u, m.cells.Min.X, m.cells.Max.X), tapAt(v, m.cells.Min.Y, m.cells.Max.Y)
			upper, lower := e.logits[down.first*width:], e.logits[down.second*width:]
			above := across.blend(upper[across.first], upper[across.second])
			below := across.blend(lower[across.first], lower[across.second])
			if down.blend(above, below) > 0 {
				e.add(x*m.frame[1]+y, x*m.frame[1]+y+1)
			}
		}
	}
}

// band is the rows of pixels that lie between the same two rows of cells.
type band struct {
	upper, lower int // where those start in the logits
	start, end   int
}

// upright returns the function that traces a column band by band. Only where the sign changes does it look at pixels,
// so the work follows the grid's height and not the frame's.
func (e *Encoder) upright(m Mask) func(x int) {
	width, top := m.cells.Dx(), m.pixels.Min.Y
	taps := make([]tap, m.pixels.Dy())
	var bands []band
	for y := range taps {
		_, v := m.onGrid(0, top+y)
		taps[y] = tapAt(v, m.cells.Min.Y, m.cells.Max.Y)
		if y == 0 || taps[y].first != taps[y-1].first {
			bands = append(bands, band{upper: taps[y].first * width, lower: taps[y].second * width, start: y})
		}
		bands[len(bands)-1].end = y + 1
	}
	return func(x int) {
		u, _ := m.onGrid(x, 0)
		across, origin := tapAt(u, m.cells.Min.X, m.cells.Max.X), x*m.frame[1]+top
		left, right := e.logits[across.first:], e.logits[across.second:]
		for _, b := range bands {
			above, below := across.blend(left[b.upper], right[b.upper]), across.blend(left[b.lower], right[b.lower])
			switch {
			case above > 0 && below > 0:
				e.add(origin+b.start, origin+b.end)
			case above > 0 || below > 0:
				for y := b.start; y < b.end; y++ {
					if taps[y].blend(above, below) > 0 {
						e.add(origin+y, origin+y+1)
					}
				}
			}
		}
	}
}
