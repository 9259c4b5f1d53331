package rtsp

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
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

// assemble sends packets of H.264, and names each frame by the last byte of each unit. A ! is a gap, and a ? corrupt.
func assemble(packets ...*rtp.Packet) string {
	var frames []string
	a := newAssembler(packing{name: nal.H264}, func(p *av.Packet) {
		defer p.Free()
		name := map[bool]string{true: "!"}[p.Gap.Broken] + map[bool]string{true: "?"}[p.Is(av.Corrupt)]
		for _, unit := range bytes.Split(p.Data(), []byte{0, 0, 0, 1})[1:] {
			name += string(unit[len(unit)-1:])
		}
		frames = append(frames, name)
	}, func(error, int) {})
	defer a.close()
	for _, packet := range packets {
		a.add(packet)
	}
	return strings.Join(frames, " ")
}

// The beginnings of payloads. One that ends in a capital letter gets the marker.
const (
	sps, pps, key, first, later = "\x67\x42", "\x68\xce", "\x65\x88", "\x41\x9a", "\x41\x1a"
	head, middle, tail          = "\x7c\x81\x9a", "\x7c\x01.", "\x7c\x41"
)

func packet(sequence uint16, frame uint32, payload string) *rtp.Packet {
	isMarked := unicode.IsUpper(rune(payload[len(payload)-1]))
	header := rtp.Header{SequenceNumber: sequence, Timestamp: 3000 * frame, Marker: isMarked}
	return &rtp.Packet{Header: header, Payload: []byte(payload)}
}

func TestWhatCountsAsALoss(t *testing.T) {
	type list = []*rtp.Packet
	p := packet
	steady := []*rtp.Packet{
		p(1000, 0, sps+"s"), p(1001, 0, key+"K"), p(1002, 1, first+"A"), p(1003, 2, head), p(1004, 2, tail+"B"),
		p(1005, 3, first+"C"), p(1006, 4, first+"D"),
	}
	for name, c := range map[string]struct {
		packets []*rtp.Packet
		want    string
	}{
		"a pause":                 {list{p(1007, 30, first+"E")}, "E"},
		"a jump with no time":     {list{p(1500, 5, first+"E")}, "E"},
		"a gap with time":         {list{p(1008, 6, first+"E")}, "!?E"},
		"a gap for the sets":      {list{p(1008, 5, key+"E")}, "?E"},
		"a first slice lost":      {list{p(1008, 5, later+"E"), p(1009, 6, first+"F")}, "!F"},
		"a gap amid slices":       {list{p(1007, 5, first+"e"), p(1009, 5, later+"E"), p(1010, 6, first+"F")}, "!F"},
		"a last slice lost":       {list{p(1007, 5, first+"e"), p(1009, 6, first+"F")}, "!?F"},
		"a restart in a unit":     {list{p(1007, 5, head), p(500, 5, tail+"E")}, "E"},
		"a long outage":           {list{p(50000, 900, first+"E")}, "!?E"},
		"an old packet again":     {list{p(900, 1, first+"X"), p(1007, 5, first+"E")}, "E"},
		"a gap across a wrap":     {list{p(1023, 5, first+"e"), p(1, 5, later+"E"), p(2, 6, first+"F")}, "!F"},
		"an end lost by a relay":  {list{p(1007, 5, head), p(1008, 5, middle+"."), p(1009, 6, first+"F")}, "!?F"},
		"a start lost by a relay": {list{p(1007, 5, tail+"E"), p(1008, 6, first+"F")}, "!F"},
		"a unit that is flagged":  {list{p(1007, 5, "\xc1\x9aE"), p(1008, 6, first+"F")}, "!F"},
		"a set between slices":    {list{p(1007, 5, first+"e"), p(1008, 5, pps+"p"), p(1009, 5, later+"E")}, "epE"},
	} {
		if got := assemble(slices.Concat(steady, c.packets)...); got != "sK A B C D "+c.want {
			t.Errorf("%s: got %q, want it to end in %q", name, got, c.want)
		}
	}
}

func TestOnlyTheFirstFrameOfEachKindWaitsForTheNext(t *testing.T) {
	packets := []*rtp.Packet{
		packet(1, 0, key+"K"), packet(2, 1, first+"A"), packet(3, 2, first+"B"), packet(4, 3, key+"L"),
	}
	for i, want := range []string{"", "K", "K A B", "K A B L"} {
		if got := assemble(packets[:i+1]...); got != want {
			t.Errorf("after %d frames: got %q, want %q", i+1, got, want)
		}
	}
}

func TestAMarkerOnEachPacketCostsNoSearchOfTheFrame(t *testing.T) {
	const count = 20000
	packets, piece := []*rtp.Packet{packet(0, 0, head)}, middle+strings.Repeat(".", 1400)+"M"
	for n := range uint16(count) {
		packets = append(packets, packet(1+n, 0, piece))
	}
	began := time.Now()
	got := assemble(append(packets, packet(count+1, 0, tail+"A"), packet(count+2, 1, first+"B"))...)
	if took := time.Since(began); got != "A" || took > 5*time.Second {
		t.Errorf("got %q after %s", got, took)
	}
}

// fuzzPackets cuts data into packets. Each has four bytes before it: its length, two steps, and flags.
func fuzzPackets(data []byte) (packets []*rtp.Packet) {
	var header rtp.Header
	for len(data) >= 4 {
		end, flags := min(4+int(data[0]), len(data)), data[3]
		header.SequenceNumber += uint16(int8(data[1])) << (flags >> 5)
		header.Timestamp += uint32(int8(data[2])) * 1000
		header.Marker = flags&1 != 0
		p := &rtp.Packet{Header: header, Payload: data[4:end]}
		if flags&2 != 0 {
			half := len(p.Payload) / 2
			p.Extension, p.ExtensionProfile = true, []uint16{0xffd8, 0xffff, 0xabac, 1}[flags>>2&3]
			_ = p.SetExtension(0, p.Payload[half:])
			p.Payload = p.Payload[:half]
		}
		packets, data = append(packets, p), data[end:]
	}
	return packets
}

func FuzzAssembler(f *testing.F) {
	const jpegStart = "\x00\x00\x00\x00\x01\x32\x02\x02"
	for _, payloads := range [][]string{
		{sps + "\x00\x1e..", key, head, middle, tail, "\x78\x00\x02" + first + "\x00\x02" + later, "\x00\x00\x01" + key},
		{"\x40\x01\x0c\x01\xff\xff", "\x26\x01\x80\x00\x80", "\x62\x01\x81\x80\x01\x80", "\x62\x01\x41."},
		{"\x60\x01\x00\x03\x02\x01\x80", jpegStart + "\x28\xa2\x8a\x00\xff\xd9"},
		{"\x00\x00\x00\x00\x41\xc8\x02\x02\x00\x01\xff\xff\x00\x00\x00\x40" + strings.Repeat("\x01", 70)},
		{"\xff\xd8\xff\xc0\x00\x0b\x08\x00\x08\x00\x08\x01\x01\x11\x00", jpegStart + "\xff\xdb\x00\x04\x00\x01\xff\xff"},
	} {
		for _, flags := range []byte{0, 1, 3} {
			var data []byte
			for _, payload := range payloads {
				data = append(append(data, byte(len(payload)), 1, flags, flags), payload...)
			}
			f.Add(data, flags == 3)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, hasDON bool) {
		for _, codec := range []string{nal.H264, nal.H265, nal.MJPEG} {
			a := newAssembler(packing{name: codec, hasDON: hasDON}, func(p *av.Packet) {
				defer p.Free()
				if p.Size() == 0 || p.Gap.Lost < 0 || p.Gap.Lost > int64(len(data))<<16 {
					t.Errorf("got %d bytes after %+v", p.Size(), p.Gap)
				}
			}, func(error, int) {})
			for _, p := range fuzzPackets(data) {
				a.add(p)
			}
			a.close()
		}
	})
}

func FuzzReorderer(f *testing.F) {
	f.Add([]byte{0, 1, 0, 0, 0, 2, 0, 0, 0, 0xff, 0, 0, 0, 9, 0, 0xe0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var r reorderer
		packets, delivered := fuzzPackets(data), map[*rtp.Packet]bool{}
		for _, p := range packets {
			r.add(p, func(p *rtp.Packet) { delivered[p] = true })
		}
		if len(delivered)+len(r.held) != len(packets) || len(r.held) >= maxOvertakers {
			t.Errorf("of %d packets, %d were delivered and %d are held", len(packets), len(delivered), len(r.held))
		}
	})
}
