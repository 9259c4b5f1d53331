package plan

import "cmp"

// MaxClipFrames is the most in all the rows of one message, whose header has the index of each.
const MaxClipFrames = 1 << 16

// Clip says which frames make a sample, alike for streams and datasets.
type Clip struct {
	Frames int `key:"frames,required" range:"1 4096" doc:"How many it has."`
	Stride int `key:"stride" range:"1 1000000" doc:"From one of them to the next. Without it, 1."`
	Step   int `key:"step" range:"1 1000000000" doc:"From one clip's start to the next's. Without it, frames times stride."`

	// Digests that are stored leave these out where they are not set.
	Spread string `key:"spread" json:",omitempty" enum:"segments even even_rounded" doc:"In a dataset, instead of stride and step: takes the frames from all of a video."`
	Short  string `key:"short" json:",omitempty" enum:"repeat_last loop skip" doc:"In a dataset: what becomes of a video that is shorter than a clip. Without it, repeat_last with per_video, and skip with step."`
}

// FillIn sets the keys that were left out, if there is a clip.
func (c *Clip) FillIn() {
	if c != nil {
		c.Stride = cmp.Or(c.Stride, 1)
		c.Step = cmp.Or(c.Step, c.Frames*c.Stride)
	}
}

// Span returns the number of frames from a clip's first to its last, with both.
func (c *Clip) Span() int { return (c.Frames-1)*c.Stride + 1 }

// Row describes one row of a clip of the plan's results, or of a single result if the clip is nil.
func (p *Plan) Row(clip *Clip) Image {
	row := p.Output()
	if clip != nil {
		row.Frames, row.TimeFirst = clip.Frames, p.TimeFirst || !row.Planar
	}
	return row
}

// timeAxis returns where a clip has the axis that a single picture lacks.
func (m Image) timeAxis() int {
	if m.TimeFirst {
		return 1
	}
	return 2
}

// Pieces returns into how many parts a frame's rows fall in such clips, and the bytes of each.
func (m Image) Pieces(rows int) (pieces, size int) {
	switch {
	case m.Frames <= 1:
		pieces = 1
	case m.TimeFirst:
		pieces = rows
	default:
		pieces = rows * m.Channels
	}
	return pieces, rows * m.pictureBytes() / pieces
}

// Insert returns the moves that take a frame's rows to place t of so many clips. Its pieces may have a gap between
// them, as a Job's.
func (m Image) Insert(clips []byte, rows, t int, frame []byte, gap int) (moves []Move) {
	pieces, size := m.Pieces(rows)
	for i := range pieces {
		moves = append(moves, Move{To: clips[(i*max(m.Frames, 1)+t)*size:], From: frame[i*(size+gap):][:size]})
	}
	return moves
}
