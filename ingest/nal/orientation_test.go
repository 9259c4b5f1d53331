package nal

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

// turnedLeft is an SEI unit of H.265. A message of 256 bytes, with an escape among them, precedes the one that turns.
var turnedLeft = slices.Concat([]byte{39 << 1, 1, 5, 0xff, 1, 0, 0, 3}, slices.Repeat([]byte{1}, 254),
	[]byte{47, 3, 0x08, 0, 0x18, 0x80})

func TestAnOrientationIsFoundInAHeader(t *testing.T) {
	record := slices.Concat([]byte{1}, make([]byte, 22), []byte{39, 0, 1, 1, byte(len(turnedLeft))}, turnedLeft)
	want := OrientationMessage{tensor.Orientation{FlipX: true, Transpose: true}, true}
	for _, header := range [][]byte{record, AnnexB(nil, turnedLeft)} {
		if got := NewReader(H265, false, header).HeaderOrientation(header); got != want {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAnOrientationIsFoundAfterALongSlice(t *testing.T) {
	slice := append([]byte{5}, slices.Repeat([]byte{0x88}, 999)...)
	got := NewReader(H264, false, nil).ReadOutline(AnnexB(nil, slice, []byte{6, 47, 3, 0x10, 0, 9, 0x80}))
	if got != (Outline{OrientationMessage{tensor.Orientation{FlipX: true, FlipY: true}, true}, true, true, true}) {
		t.Errorf("got %+v", got)
	}
}

// FFmpeg's RTSP client joins the rest of a slice whose first packet is lost to the unit before it.
func TestASliceThatIsJoinedToAMessageTurnsNothing(t *testing.T) {
	slice := make([]byte, 8000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(slice)
	for codec, unit := range map[string][]byte{H264: {6, 5, 1, 'x', 0x80}, H265: {39 << 1, 1, 5, 1, 'x', 0x80}} {
		for lost := range slice {
			if got := NewReader(codec, false, nil).ReadOutline(AnnexB(nil, slices.Concat(unit, slice[lost:]))); got.HasMessage {
				t.Fatalf("%s: losing %d bytes gives %+v", codec, lost, got.Message)
			}
		}
	}
}

func FuzzOrientation(f *testing.F) {
	f.Add([]byte{}, AnnexB(nil, turnedLeft, []byte{20 << 1, 1, 0x80}))
	f.Add([]byte{1, 0, 0, 0, 0xff}, []byte{0, 0, 0, 5, 6, 47, 1, 0xc0, 0x80})
	f.Fuzz(func(t *testing.T, header, packet []byte) {
		for _, codec := range []string{H264, H265} {
			r := NewReader(codec, false, header)
			r.HeaderOrientation(header)
			if outline := r.ReadOutline(packet); outline.HasMessage && !slices.Contains(packet, 47) {
				t.Errorf("%+v comes from nowhere", outline)
			}
		}
	})
}
