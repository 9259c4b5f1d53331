package rtsp

import (
	"slices"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
)

// AssembleJPEG is for the tests that also need a source, and so cannot be in this package.
func AssembleJPEG(packets []*rtp.Packet) (picture []byte) {
	a := newAssembler(packing{name: "mjpeg"}, func(p *av.Packet) {
		picture = slices.Clone(p.Data())
		p.Free()
	}, nil)
	for _, packet := range packets {
		a.add(packet)
	}
	return picture
}
