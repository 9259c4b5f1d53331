package nal

import (
	"strconv"
	"strings"
	"testing"
)

// fromBits takes binary digits, and ignores spaces.
func fromBits(digits string) (unit []byte) {
	digits = strings.ReplaceAll(digits, " ", "") + "1"
	for digits += strings.Repeat("0", -len(digits)&7); digits != ""; digits = digits[8:] {
		value, _ := strconv.ParseUint(digits[:8], 2, 8)
		unit = append(unit, byte(value))
	}
	return unit
}

var (
	// Main profile, with four bits for each counter, and weights in P slices.
	weightedSets = AnnexB(nil,
		fromBits("01100111 01001101 00000000 00011110 1 1 1 1 010 0 1 1 1"),
		fromBits("01101000 1 1 0 0 1 1 1 1 00 1 1 1 1 0 0"))
	// Frame 5 at order 10. It has two references, changes their order, and weighs the first.
	weightedSlice = "01000001 1 1 1 0101 1010 1 010 1 1 011 00100 1 1 1 010 011 1 1 1 1 1 0 0 "
)

func TestTheOperationThatRestartsTheCountersIsFound(t *testing.T) {
	for marking, want := range map[string]bool{"0": false, "1 010 00110 1": false, "1 00100 1 1 00110 1": true} {
		got, found := NewCounterReader(H264, weightedSets).Read(AnnexB(nil, fromBits(weightedSlice+marking)))
		if !found || got != (Counters{Frame: Counter{5, 16}, Order: Counter{10, 16}, Reference: true, RestartsAfter: want}) {
			t.Errorf("%s: got %+v", marking, got)
		}
	}
}

func TestASliceWithNoParameterSetsHasNoCounters(t *testing.T) {
	if got, found := NewCounterReader(H264, nil).Read(AnnexB(nil, fromBits(weightedSlice+"0"))); found {
		t.Errorf("got %+v", got)
	}
}

func TestEscapesAreNotRead(t *testing.T) {
	b := bitReader{data: []byte{0, 0, 3, 0, 3, 0, 0, 3, 1}}
	if first, second := b.bits(32), b.bits(24); first != 3 || second != 1 || b.failed {
		t.Errorf("got %x and %x", first, second)
	}
}

func FuzzCounters(f *testing.F) {
	f.Add(weightedSets, AnnexB(nil, fromBits(weightedSlice+"1 00110 1")))
	f.Add([]byte{1, 77, 0, 30, 0xff, 0xe1, 0, 2, 0x67, 77, 1, 0, 1, 0x68}, []byte{0, 0, 0, 2, 0x65, 0x88})
	h265Sets := AnnexB(nil,
		fromBits("01000010 00000001 0000 000 1"+strings.Repeat("01", 48)+"1 010 1 1 0 1 1 1"),
		fromBits("01000100 00000001 1 1 0 0 000"))
	f.Add(h265Sets, AnnexB(nil, fromBits("00000010 00000001 1 1 010 0110")))
	f.Add([]byte{}, []byte{0, 0, 1, 0xb8, 0, 0, 1, 0, 0x12, 0x34})
	f.Fuzz(func(t *testing.T, header, data []byte) {
		for _, codec := range []string{H264, H265, MPEG2} {
			c, found := NewCounterReader(codec, header).Read(data)
			isValid := func(c Counter) bool { return c.Value >= 0 && c.Value < max(c.Period, 1) && c.Period <= 1<<16 }
			if found && (!isValid(c.Frame) || !isValid(c.Order) || c.Frame.Period+c.Order.Period < 16) {
				t.Errorf("%s: got %+v", codec, c)
			}
		}
	})
}
