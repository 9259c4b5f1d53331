package extent

import (
	"bytes"
	"io"
	"math"
	"strings"
)

// cutTests are by the name of FFmpeg's demuxer.
var cutTests = map[string]struct {
	isCut   func(*file) bool
	isLocal bool // it is not worth the requests to a server
}{
	"avi": {isCutAVI, false}, "flv": {isCutFLV, false}, "asf": {isCutASF, false}, "mxf": {isCutMXF, false},
	"ogg":      {isCutOgg, false},
	"matroska": {isCutMatroska, true}, "mpegts": {isCutTS, true},
	"mov": {isCutMP4, true}, "ivf": {isCutIVF, true}, "gif": {isCutGIF, true}, "apng": {isCutPNG, true},
}

// IsCutShort reports whether a file ends before its container says that its frames do. It is false where that cannot
// be told. Of a remote file only a few places are read.
func IsCutShort(demuxer string, r io.ReaderAt, size int64, isRemote bool) bool {
	name, _, _ := strings.Cut(demuxer, ",")
	test, isKnown := cutTests[name]
	if !isKnown || isRemote && test.isLocal {
		return false
	}
	f := &file{reader: r, size: size}
	return test.isCut(f) && !f.failed
}

// isCutAVI looks at the list of frames in each RIFF chunk. A writer that cannot seek leaves the sizes unset.
func isCutAVI(f *file) bool {
	for at, riffEnd := int64(0), int64(0); f.has(at); {
		header := f.at(at, 12)
		name, size, kind := string(header[:4]), little.Uint32(header[4:]), string(header[8:])
		end := at + 8 + int64(size)
		switch {
		case size == 0 || size >= math.MaxInt32:
			return false
		case name == "RIFF":
			at, riffEnd = at+12, end
		case at >= riffEnd:
			return false
		case name == "LIST" && kind == "movi" && end > f.size:
			return true
		case name == "LIST" && kind == "movi" && riffEnd > end+1 && f.contentEnd() <= end && f.has(end):
			return true // it was allocated whole, and has zeros in place of its last frames and its index
		default:
			at = end + end%2
		}
	}
	return false
}

func isCutMatroska(f *file) bool { return endOfMatroska(f, f.size) > f.size }

func isCutTS(f *file) bool { return endOfTS(f, f.size) > f.size }

func isCutFLV(f *file) bool {
	const numberProperty, lastTagSizeBytes = "\x00\x08filesize\x00", 4
	stated := math.Float64frombits(big.Uint64(f.afterInHead(numberProperty, 8)))
	return stated > float64(f.contentEnd()+lastTagSizeBytes)
}

func isCutASF(f *file) bool {
	const fileProperties, broadcast = "\xa1\xdc\xab\x8c\x47\xa9\xcf\x11\x8e\xe4\x00\xc0\x0c\x20\x53\x65", 1
	properties := f.afterInHead(fileProperties, 84)
	flags, packetSize := little.Uint32(properties[72:]), int64(little.Uint32(properties[80:]))
	data := length(little.Uint64(f.at(16, 8)))
	end := data + length(little.Uint64(f.at(data+16, 8)))
	return flags&broadcast == 0 && end > min(f.size, f.contentEnd()+packetSize) // a packet is padded with zeros
}

// isCutMXF looks for the footer where the header partition says that it is.
func isCutMXF(f *file) bool {
	const headerPartition = "\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02"
	pack := f.afterInHead(headerPartition, 256)[2:]
	if pack[0] > 0x80 { // the long form of its length
		pack = pack[pack[0]-0x80:]
	}
	return length(big.Uint64(pack[1+24:])) > f.contentEnd()
}

// isCutOgg wants the last page to be whole, and marked as a stream's last.
func isCutOgg(f *file) bool {
	end, endsStream := lastOggPage(f, f.contentEnd())
	return end > f.size || end > 0 && !endsStream
}

// lastOggPage returns an end of 0 if it finds none.
func lastOggPage(f *file, content int64) (end int64, endsStream bool) {
	const headerBytes, maxSegments, endOfStream = 27, 255, 4
	const maxPage = headerBytes + maxSegments + 255*maxSegments
	start := max(content-maxPage, 0)
	found := bytes.LastIndex(f.at(start, maxPage), []byte("OggS\x00"))
	if found < 0 {
		return 0, false
	}
	page := f.at(start+int64(found), headerBytes+maxSegments)
	end = start + int64(found) + headerBytes
	for _, size := range page[headerBytes:][:page[headerBytes-1]] {
		end += 1 + int64(size)
	}
	return end, page[5]&endOfStream != 0
}

// isCutIVF counts the frames. The header has their number, or from some writers their duration.
func isCutIVF(f *file) bool {
	header := f.at(0, 32)
	stated := little.Uint32(header[24:])
	var frames, first, span float64
	for at, end := int64(len(header)), f.contentEnd(); at < end && !f.failed; frames++ {
		frame := f.at(at, 12)
		at += int64(len(frame)) + int64(little.Uint32(frame))
		if at > f.size {
			return true
		}
		ticks := float64(int64(little.Uint64(frame[4:])))
		if frames == 0 {
			first = ticks
		}
		span = ticks - first
	}
	lastLength := float64(stated) - span
	isDuration := lastLength >= 0 && lastLength < 1.5*span/max(frames-1, 1)
	return stated != math.MaxUint32 && frames < float64(stated) && !isDuration
}

// isCutGIF wants the trailer.
func isCutGIF(f *file) bool {
	const extension, image = '!', ','
	paletteBytes := func(flags byte) int64 { return int64(flags>>7) * 3 * (2 << (flags & 7)) }
	at := 13 + paletteBytes(f.at(10, 1)[0])
	for f.has(at) {
		switch block := f.at(at, 10); block[0] {
		case extension:
			at += 2
		case image:
			at += 11 + paletteBytes(block[9])
		default:
			return at >= f.contentEnd()
		}
		for size := byte(1); size > 0; at += 1 + int64(size) {
			size = f.at(at, 1)[0]
		}
	}
	return true
}

// isCutPNG wants the last chunk.
func isCutPNG(f *file) bool {
	for at, end := int64(8), f.contentEnd(); at < end && !f.failed; {
		chunk := f.at(at, 8)
		if string(chunk[4:]) == "IEND" {
			return false
		}
		at += 12 + int64(big.Uint32(chunk))
	}
	return true
}
