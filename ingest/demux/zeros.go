package demux

import (
	"bytes"
	"errors"
	"io"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// isZeroed reports whether part of a packet has turned to zeros, as a bad sector or an unfinished download does.
func (d *Demuxer) isZeroed(p *av.Packet) bool {
	if !nal.HasUnits(p.Codec) {
		return false
	}
	p.ReadNewHeader(d.units)
	if d.units.HasZeroedBlock(p.Data()) {
		return true
	}
	// Some encoders pad their frames with zeros, so those at the end count only if what follows has suffered too.
	return !d.live && bytes.HasSuffix(p.Data(), nal.ThreeZeros) && (p.Is(av.Corrupt) || d.isDamageAhead())
}

// isDamageAhead reports whether the next packet is zeroed too, or the container has lost its way.
func (d *Demuxer) isDamageAhead() bool {
	next, err := d.Peek(0)
	if err != nil {
		return !errors.Is(err, io.EOF)
	}
	return d.losses.hasSkipped || len(d.losses.gaps) > 0 || d.units.HasZeroedBlock(next.Data())
}
