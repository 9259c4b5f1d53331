package nal

import (
	"bytes"
	"slices"
	"testing"
)

func TestUnitsAreClassifiedAlikeBehindStartCodesAndLengths(t *testing.T) {
	sps, idr, predicted := []byte{0x67, 100}, []byte{0x65, 0x88}, []byte{0x41, 0x9a}
	disposable, laterSlice, recovery := []byte{0x01, 0x9e}, []byte{0x41, 0x1a}, []byte{0x06, 6, 1, 0xc4, 0x80}
	for name, c := range map[string]struct {
		units   [][]byte
		role    Role
		content Content
	}{
		"a keyframe": {
			[][]byte{sps, idr}, Role{Resets: true, Informs: true}, Content{Picture: true, Opens: true, Starts: true},
		},
		"a reference":      {[][]byte{predicted}, Role{}, Content{Picture: true}},
		"no reference":     {[][]byte{disposable}, Role{Disposable: true}, Content{Picture: true}},
		"a later slice":    {[][]byte{laterSlice, disposable}, Role{}, Content{Picture: true, Continues: true}},
		"a recovery point": {[][]byte{recovery, predicted}, Role{}, Content{Picture: true, Starts: true}},
		"only a set":       {[][]byte{sps}, Role{Informs: true, Blank: true}, Content{Opens: true, Starts: true}},
	} {
		var withLengths []byte
		for _, unit := range c.units {
			withLengths = append(append(withLengths, 0, byte(len(unit))), unit...)
		}
		bare := AnnexB(nil, c.units...)
		first := NewReader(H264, false, nil).Read(bare)
		second := NewReader(H264, false, []byte{1, 100, 0, 30, 0xfd}).Read(withLengths)
		if content := Survey(H264, bare); first != c.role || second != c.role || content != c.content {
			t.Errorf("%s: got %+v, %+v and %+v", name, first, second, content)
		}
	}
}

func FuzzRoles(f *testing.F) {
	f.Add([]byte{1, 100, 0, 30, 0xff}, []byte{0, 0, 0, 2, 0x65, 0x88})
	f.Add(append(append([]byte{1}, make([]byte, 20)...), 3, 1, 33, 0, 1, 0, 3, 0x42, 1, 3), []byte{0, 0, 0, 3, 0, 2, 0x80})
	f.Add([]byte{0, 0, 1, 0x42, 1, 1}, []byte{0, 0, 1, 0, 0, 0x18, 0, 0, 1, 0xb6, 0x80})
	f.Fuzz(func(t *testing.T, header, data []byte) {
		for _, name := range []string{H264, H265, VP8, VP9, AV1, MPEG1, MPEG2, MPEG4} {
			r := Reader{codec: name}
			r.Configure(header)
			if r.lengthBytes > 4 {
				t.Fatalf("a length has %d bytes", r.lengthBytes)
			}
			first, again := r.Read(data), r.Read(data)
			if first.Blank && first.Disposable || again.Informs && r.parameters != 0 {
				t.Errorf("%s: got %+v, and then %+v", name, first, again)
			}
		}
	})
}

func FuzzZeroedBlocks(f *testing.F) {
	f.Add([]byte{0, 0, 1, 0x65, 0x88, 0, 0, 0, 7}, uint8(0))
	f.Add(slices.Concat([]byte{0, 99, 0x26, 1, 0, 0, 0}, bytes.Repeat([]byte{7}, 94)), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, lengthBytes uint8) {
		for _, name := range []string{"h264", "hevc"} {
			r := Reader{codec: name, lengthBytes: int(lengthBytes % 5)}
			if r.HasZeroedBlock(data) && r.lengthBytes == 0 && !bytes.Contains(data, ThreeZeros) {
				t.Errorf("%s: zeros were found where there are none", name)
			}
		}
	})
}
