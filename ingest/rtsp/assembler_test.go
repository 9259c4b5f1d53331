package rtsp

import (
	"slices"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
)

// AssembleJPEG is for the tests that also need a source, and so cannot be in this package.
func AssembleJPEG(packets []*rtp.Packet) (picture []byte) {
	codec, _ := codecOf(&format.MJPEG{})
	a := &assembler{codec: codec, offer: func(p *av.Packet) {
		picture = slices.Clone(p.Data())
		p.Free()
	}}
	for _, packet := range packets {
		a.add(packet)
	}
	return picture
}

func FuzzAssembler(f *testing.F) {
	f.Add([]byte{0x65, 1, 2}, []byte{0x7c, 0x85, 1}, uint16(1), uint32(0))
	f.Add([]byte{0x26, 1, 2}, []byte{}, uint16(7), uint32(1<<31))
	f.Add([]byte{0x06, 5, 1, 0, 6, 1, 0x80}, []byte{0x4e, 1, 1, 3, 0, 0, 3, 1, 6, 1, 0x80}, uint16(1), uint32(9000))
	f.Fuzz(func(t *testing.T, first, second []byte, sequence uint16, timestamp uint32) {
		for _, offered := range []format.Format{&format.H264{PacketizationMode: 1}, &format.H265{}, &format.MJPEG{}} {
			codec, _ := codecOf(offered)
			a := &assembler{codec: codec, refuse: func(error, int) {}, offer: func(p *av.Packet) {
				defer p.Free()
				if p.Size() == 0 || p.Gap.Lost < 0 || p.Gap.Lost > 1<<18 {
					t.Errorf("got %d bytes after %+v", p.Size(), p.Gap)
				}
				p.CanStart()
			}}
			a.add(&rtp.Packet{Payload: first})
			header := rtp.Header{SequenceNumber: sequence, Timestamp: timestamp, Marker: true}
			a.add(&rtp.Packet{Header: header, Payload: second})
			header.SequenceNumber, header.Timestamp = sequence*2, timestamp*3
			a.add(&rtp.Packet{Header: header, Payload: first})
		}
	})
}

func TestACameraThatOftenPausesIsNotSuspectedForLong(t *testing.T) {
	var p pauseDetector
	for burst := range 50 {
		for range 12 {
			if p.isUnusual(100 * time.Millisecond) {
				t.Fatal("its usual step is taken for a pause")
			}
		}
		if p.isUnusual(time.Second) && burst > 8 {
			t.Fatalf("pause %d is still unusual", burst)
		}
	}
}
