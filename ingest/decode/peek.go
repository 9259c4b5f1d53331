package decode

import "github.com/streamd-io/streamd/ingest/av"

// Peek runs decode, which must send one picture, and returns its frame in place of handing that on. It is the zero
// Frame if there is any sign of damage, which is left to be found when the picture is decoded in its turn.
func (d *Decoder) Peek(decode func(isOut func() bool) error) (frame av.Frame, tag av.Tag, err error) {
	onFrame, onFault, onSigns := d.OnFrame, d.OnFault, d.OnSigns
	defer func() { d.OnFrame, d.OnFault, d.OnSigns = onFrame, onFault, onSigns }()
	isDamaged := false
	d.OnFrame = func(f av.Frame, t av.Tag) error {
		isDamaged = isDamaged || frame.Frame != nil || f.IsCorrupt() || f.HasErrors()
		frame.Discard()
		frame, tag = f, t
		return nil
	}
	d.OnFault = func(error) error {
		isDamaged = true
		return nil
	}
	d.OnSigns = func(signs av.Signs) { isDamaged = isDamaged || signs.Concealed }
	err = decode(func() bool { return frame.Frame != nil })
	if err != nil || isDamaged {
		frame.Discard()
	}
	return frame, tag, err
}
