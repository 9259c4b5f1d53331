package plan

import "slices"

// Patch is a rectangle of finished values, which replace those in one plane of a pass's result.
type Patch struct {
	Plane    int
	Start    int // the byte of that plane where its first row goes
	RowBytes int
	Data     []byte
}

// Paste writes the pass's patches into its result, whose planes have a gap between them as a Job's.
func (p *Pass) Paste(out []byte, gap int) {
	for _, patch := range p.Patches {
		pitch, plane := p.Out.Strides()
		at := patch.Plane*(plane+gap) + patch.Start
		for row := range slices.Chunk(patch.Data, patch.RowBytes) {
			copy(out[at:], row)
			at += pitch
		}
	}
}
