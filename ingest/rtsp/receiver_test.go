package rtsp

import (
	"encoding/binary"
	"testing"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

func TestPacketOverTCPAllocatesNothing(t *testing.T) {
	frames := 0
	offer := func(p *av.Packet) {
		frames++
		p.Free()
	}
	r := &receiver{video: &video{}, assembler: newAssembler(packing{name: nal.H264}, offer, func(error, int) {})}
	defer r.assembler.close()
	number := uint16(0)
	send := func(data []byte) {
		number++
		binary.BigEndian.PutUint16(data[2:], number)
		r.takeRTP(data)
	}
	marshal := func(frame uint32, payload string) []byte {
		p := packet(0, frame, payload)
		p.Version = rtpVersion
		data, _ := p.Marshal()
		return data
	}
	send(marshal(0, head+"a"))
	piece := marshal(0, middle)
	if got := testing.AllocsPerRun(1000, func() { send(piece) }); got > 0 {
		t.Errorf("a packet takes %v allocations", got)
	}
	send(marshal(0, tail+"A"))
	send(marshal(1, first+"B"))
	if frames == 0 {
		t.Error("the packets made no frame")
	}
}
