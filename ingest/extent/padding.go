package extent

import (
	"bytes"
	"io"
	"math/bits"
)

// Unpadded returns a file's size without the run of 0x00 or 0xff that follows its last packet, as where a recorder
// has allocated more than it needed. It knows the formats whose demuxers would take that for damage.
func Unpadded(r io.ReaderAt, size int64) int64 {
	f := &file{reader: r, size: size}
	var endOf func(*file, int64) int64
	switch head := f.at(0, 5*maxTSPacket); {
	case bytes.HasPrefix(head, []byte("\x1a\x45\xdf\xa3")):
		endOf = endOfMatroska
	case bytes.HasPrefix(head, []byte("FLV")):
		endOf = endOfFLV
	case bytes.HasPrefix(head, []byte("nut/multimedia")):
		endOf = endOfNUT
	case bytes.HasPrefix(head, []byte("OggS")):
		endOf = endOfOgg
	case lastTSPacketEnd(head) > 0:
		endOf = endOfTS
	default:
		return size
	}
	content := f.contentEnd()
	if content == size {
		return size
	}
	if end := endOf(f, content); end >= content && end > 0 && !f.failed {
		return min(end, size)
	}
	return size
}

const maxTSPacket = 204

func endOfTS(f *file, content int64) int64 {
	start := max(content-5*maxTSPacket, 0)
	return start + int64(lastTSPacketEnd(f.at(start, int(content-start))))
}

// lastTSPacketEnd returns where the packet ends that the data ends in, or 0 if it is not MPEG-TS.
func lastTSPacketEnd(data []byte) int {
	const sync = 0x47
	// M2TS has 4 more bytes before each packet, and DVB 16 after it.
	for _, form := range []struct{ step, size int }{{188, 188}, {192, 188}, {maxTSPacket, maxTSPacket}} {
		repeats := func(at int) bool {
			return data[at] == sync && data[at-form.step] == sync &&
				data[at-2*form.step] == sync && data[at-3*form.step] == sync
		}
		// From the earliest place, since the header after a sync byte may hold another.
		for at := len(data) - form.step; at >= 3*form.step && at < len(data); at++ {
			// The second byte of M2TS's time of arrival changes slowly, and so may look like one too.
			isTime := form.step > form.size && at+3 < len(data) && repeats(at+3)
			if repeats(at) && !isTime {
				return at + form.size
			}
		}
	}
	return 0
}

// endOfFLV finds the number that follows each tag, and is its size. Its last bytes may look like padding.
func endOfFLV(f *file, content int64) int64 {
	const headerBytes, sizeMask = 11, 1<<24 - 1
	for end := content; end < content+4; end++ {
		size := int64(big.Uint32(f.at(end-4, 4)))
		if tag := end - 4 - size; tag > 0 && int64(big.Uint32(f.at(tag, 4))&sizeMask)+headerBytes == size {
			return end
		}
	}
	return 0
}

// endOfNUT finds the index, which ends with its own size and a checksum.
func endOfNUT(f *file, content int64) int64 {
	const indexCode = "NX\xdd\x67\x2f\x23\xe6\x4e"
	for end := content; end < content+5; end++ {
		if size := length(big.Uint64(f.at(end-12, 8))); string(f.at(end-size, 8)) == indexCode {
			return end
		}
	}
	return 0
}

func endOfOgg(f *file, content int64) int64 {
	end, _ := lastOggPage(f, content)
	return end
}

// endOfMatroska steps over each element that states its size, and into the others.
func endOfMatroska(f *file, content int64) (at int64) {
	const segment, cluster, block, blockGroup = "\x18\x53\x80\x67", "\x1f\x43\xb6\x75", "\xa3", "\xa0"
	for at < content && !f.failed {
		header := f.at(at, 16)
		nameBytes := bits.LeadingZeros8(header[0]) + 1
		if nameBytes > 4 || header[nameBytes] == 0 {
			return 0
		}
		sizeBytes := bits.LeadingZeros8(header[nameBytes]) + 1
		unknown := uint64(1)<<(7*sizeBytes) - 1
		size := big.Uint64(header[nameBytes:]) >> (64 - 8*sizeBytes) & unknown
		at += int64(nameBytes + sizeBytes)
		if size != unknown {
			at += int64(size)
		}
		switch name := string(header[:nameBytes]); {
		case name == segment && size != unknown: // what follows is no part of it
			return at
		case at > f.size && name != cluster && name != block && name != blockGroup: // a trailer, or at least no frame
			return 0
		}
	}
	return at
}
