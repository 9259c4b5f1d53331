package rtsp

import (
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// A fuzzer seldom makes the long, steady runs that some of the assembler's states need.
func TestAJumbleOfPayloadsMakesNoEmptyFrame(t *testing.T) {
	pieces := []string{
		sps + "\x00\x1e..", pps, key, first, later, head, middle, tail, "\x78\x00\x02" + first + "\x00\x02" + later,
		"\x7c\x87", "\x06\x05", "\x00\x00\x01", "\x00\x00\x00\x01", "\x00", "\x40\x01\x0c\x01\xff\xff", "\x26\x01\x80",
		"\x02\x01\x10", "\x62\x01\x81", "\x62\x01\x41", "\x62\x01\x01", "\x60\x01\x00\x03\x02\x01\x80",
		"\x00\x00\x00\x00\x01\x32\x02\x02", "\x00\x00\x00\x00\x41\xc8\x02\x02\x00\x01\xff\xff\x00\x00\x00\x00",
		"\xff\xd9", "\xff\xd8\xff", "\xff\xc0\x00\x0b\x08\x00\x08\x00\x08\x01\x01\x11\x00", "\xff\xdb\x00\x04\x00\x01",
		"\xff\xda\x00\x02",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 1500 {
		var data []byte
		for range 60 {
			var payload []byte
			for range 1 + random.IntN(3) {
				payload = append(payload, pieces[random.IntN(len(pieces))]...)
			}
			step := byte(1)
			switch random.IntN(12) {
			case 0, 1:
				payload[random.IntN(len(payload))] = byte(random.Int())
			case 2:
				payload = payload[:random.IntN(len(payload))]
			case 3:
				step = byte(random.Int())
			}
			data = append(data, byte(len(payload)), step, byte(random.IntN(2)), byte(random.IntN(8)))
			data = append(data, payload...)
		}
		codec := []string{nal.H264, nal.H265, nal.H264, nal.H265, nal.MJPEG}[round%5]
		a := newAssembler(packing{name: codec, hasDON: round%7 == 0}, func(p *av.Packet) {
			defer p.Free()
			if p.Size() == 0 {
				t.Errorf("round %d has an empty frame", round)
			}
		}, func(error, int) {})
		for _, p := range fuzzPackets(data) {
			a.add(p)
		}
		a.close()
	}
}
