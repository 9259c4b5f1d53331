package extent

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func ivf(stated uint32, ticks ...uint64) []byte {
	data := slices.Concat([]byte("DKIF"), make([]byte, 20), little.AppendUint32(nil, stated), make([]byte, 4))
	for _, tick := range ticks {
		data = append(little.AppendUint64(little.AppendUint32(data, 1), tick), 'x')
	}
	return data
}

func riff(kind string, frameBytes int) []byte {
	list := little.AppendUint32([]byte("LIST"), uint32(4+frameBytes))
	header := little.AppendUint32([]byte("RIFF"), uint32(16+frameBytes))
	return slices.Concat(header, []byte(kind), list, []byte("movi"), bytes.Repeat([]byte("x"), frameBytes))
}

// This FFmpeg writes none of these, or only in gigabytes.
func TestTheFilesOfOtherWriters(t *testing.T) {
	twoRIFFs := slices.Concat(riff("AVI ", 100), riff("AVIX", 100))
	const plainMP4 = "\x00\x00\x00\x10moov\x00\x00\x00\x08mvhd\x00\x00\x00\x09mdatx"
	const fragment = "\x00\x00\x00\x10moov\x00\x00\x00\x08mvex\x00\x00\x00\x08moof"
	const liveMatroska = "\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff\x1f\x43\xb6\x75\xff\xa3\x82xx"
	for name, c := range map[string]struct {
		demuxer string
		data    []byte
		isCut   bool
	}{
		"IVF that states its duration":      {"ivf", ivf(120, 0, 40, 80), false},
		"the same, without its last frame":  {"ivf", ivf(120, 0, 40), true},
		"IVF that states nothing":           {"ivf", ivf(0, 0, 1, 2), false},
		"AVI in two parts":                  {"avi", twoRIFFs, false},
		"the same, cut in the second":       {"avi", twoRIFFs[:200], true},
		"AVI with a trailer":                {"avi", append(riff("AVI ", 100), "LIST\xff\xff\x00\x00movi"...), false},
		"MP4 with a trailer that is no box": {"mov,mp4", []byte(plainMP4 + "a maker's notes"), false},
		"MP4 whose last box has no size":    {"mov,mp4", []byte(fragment + "\x00\x00\x00\x00mdatx"), false},
		"the same, with zeros in its place": {"mov,mp4", []byte(fragment + strings.Repeat("\x00", 9)), true},
		"live Matroska with a trailer":      {"matroska,webm", []byte(liveMatroska + "TAG notes"), false},
		"the same, cut in its block":        {"matroska,webm", []byte(liveMatroska[:len(liveMatroska)-1]), true},
		"GIF with a trailer":                {"gif", []byte("GIF89a\x01\x00\x01\x00\x00\x00\x00;notes"), false},
	} {
		if IsCutShort(c.demuxer, bytes.NewReader(c.data), int64(len(c.data)), false) != c.isCut {
			t.Errorf("%s: want cut short to be %t", name, c.isCut)
		}
	}
}

// A camcorder's packets come so fast that several in a row have the same upper bytes in their time of arrival.
func TestTheTimeBeforeAPacketOfM2TSIsNoSyncByte(t *testing.T) {
	whole := bytes.Repeat(append([]byte("\x01G\x02\x03G"), bytes.Repeat([]byte("x"), 187)...), 8)
	padded := slices.Concat(whole, make([]byte, 1000))
	if size := Unpadded(bytes.NewReader(padded), int64(len(padded))); size != int64(len(whole)) {
		t.Errorf("got %d bytes, want %d", size, len(whole))
	}
	for lacking := range 188 {
		if IsCutShort("mpegts", bytes.NewReader(whole), int64(len(whole)-lacking), false) != (lacking > 0) {
			t.Errorf("it is misjudged when it lacks %d bytes", lacking)
		}
	}
}

func FuzzExtent(f *testing.F) {
	f.Add(ivf(3, 0, 1))
	f.Add(riff("AVI ", 10))
	for _, seed := range []string{
		"\x00\x00\x00\x10moov\x00\x00\x00\x08mvex\x00\x00\x00\x30sidx\x01", "\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff\x00",
		"FLV\x00\x08filesize\x00\x40\x00", "nut/multimedia\x00", "OggS\x00\x04\x00", "GIF89a\x01\x00\x01\x00\x00\x00\x00,",
		"\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02\x04\x00\x83", strings.Repeat("G", 1100) + "\x00\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		size := int64(len(data))
		for demuxer := range cutTests {
			IsCutShort(demuxer, bytes.NewReader(data), size, false)
		}
		hidden := data[Unpadded(bytes.NewReader(data), size):]
		if len(bytes.Trim(hidden, "\x00")) > 0 && len(bytes.Trim(hidden, "\xff")) > 0 {
			t.Errorf("%q is taken for padding", hidden)
		}
	})
}
