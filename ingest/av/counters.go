package av

// #include <libavcodec/avcodec.h>
import "C"

import (
	"unsafe"

	"github.com/streamd-io/streamd/ingest/nal"
)

// NewCounterReader returns one for the track's packets.
func (t *Track) NewCounterReader() *nal.CounterReader {
	return nal.NewCounterReader(t.Codec, t.parameters.ExtraData())
}

// Counters reads the packet, after the track's new header if it brings one.
func (p *Packet) Counters(reader *nal.CounterReader) (_ nal.Counters, found bool) {
	for _, side := range p.sideData() {
		if side._type == C.AV_PKT_DATA_NEW_EXTRADATA {
			reader.Configure(unsafe.Slice((*byte)(side.data), side.size))
		}
	}
	return reader.Read(p.Data())
}
