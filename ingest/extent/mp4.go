package extent

import "iter"

// box is one of MP4's. Its end may lie past the file's.
type box struct {
	name      string
	body, end int64
}

// boxes lists those between two offsets, up to the first that states no size.
func (f *file) boxes(from, to int64) iter.Seq[box] {
	return func(yield func(box) bool) {
		for at := from; at < to && f.has(at); {
			header := f.at(at, 16)
			b := box{string(header[4:8]), at + 8, at + int64(big.Uint32(header))}
			if b.end == at+1 {
				b.body, b.end = at+16, at+length(big.Uint64(header[8:]))
			} else if b.end == at && b.name == "mdat" { // it takes the rest
				b.end = to
			}
			if b.end < b.body || !yield(b) {
				return
			}
			at = b.end
		}
	}
}

// isCutMP4 is for fragments, since the index of any other MP4 shows which frames are missing.
// What follows the last box is often a maker's trailer, so only the boxes of fragments count.
func isCutMP4(f *file) bool {
	isFragmented, awaitsData := false, false
	for b := range f.boxes(0, f.size) {
		switch b.name {
		case "moov":
			for child := range f.boxes(b.body, b.end) {
				isFragmented = isFragmented || child.name == "mvex"
			}
			if !isFragmented {
				return false
			}
		case "sidx":
			if f.indexedEnd(b) > f.size {
				return true
			}
		case "moof":
			awaitsData = true
		case "mdat":
			awaitsData = isFragmented && b.end > f.size
		}
	}
	return awaitsData
}

// indexedEnd returns where the last fragment ends that a segment index lists.
func (f *file) indexedEnd(index box) int64 {
	const referenceBytes, sizeMask = 12, 1<<31 - 1
	fields := f.at(index.body, 32)
	offset, count, list := int64(big.Uint32(fields[16:])), big.Uint16(fields[22:]), index.body+24
	if version := fields[0]; version > 0 {
		offset, count, list = length(big.Uint64(fields[20:])), big.Uint16(fields[30:]), index.body+32
	}
	end := index.end + offset
	for at := list; count > 0 && at < index.end && f.has(at); at, count = at+referenceBytes, count-1 {
		end += int64(big.Uint32(f.at(at, 4)) & sizeMask)
	}
	return end
}
