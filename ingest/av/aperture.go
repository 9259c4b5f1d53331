package av

import (
	"encoding/binary"
	"image"
	"iter"
)

const (
	boxHeader = 8
	// headBytes of a file are searched for its items' properties. Those of a thousand tiles take a tenth of it.
	headBytes = 1 << 20
)

// gridMargins returns the crop of a grid, which FFmpeg reads only for other pictures. It takes the file's first bytes.
func gridMargins(head []byte, item uint32, size image.Point) margins {
	const versionAndFlags = 4
	meta := findBox(head, "meta")
	all := findBox(meta[min(versionAndFlags, len(meta)):], "iprp")
	owned := propertiesOf(findBox(all, "ipma"), item)
	number := 0
	for kind, body := range boxes(findBox(all, "ipco")) {
		number++
		if kind == "clap" && owned[number] {
			return apertureMargins(body, size)
		}
	}
	return margins{}
}

// boxes gives the kind and the body of each, up to one that is not whole.
func boxes(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for len(data) >= boxHeader {
			size := int(binary.BigEndian.Uint32(data))
			if size < boxHeader || size > len(data) || !yield(string(data[4:boxHeader]), data[boxHeader:size]) {
				return
			}
			data = data[size:]
		}
	}
}

func findBox(data []byte, wanted string) []byte {
	for kind, body := range boxes(data) {
		if kind == wanted {
			return body
		}
	}
	return nil
}

// propertiesOf returns the numbers, from 1, that an ipma box lists for an item.
func propertiesOf(data []byte, item uint32) map[int]bool {
	next := func(bytes int) (value int) {
		for ; bytes > 0 && len(data) > 0; bytes-- {
			value, data = value<<8|int(data[0]), data[1:]
		}
		return value
	}
	idBytes := 2 + 2*min(next(1), 1) // by the version
	numberBytes := 1 + next(3)&1     // by a flag
	owned := map[int]bool{}
	for entries := next(4); entries > 0 && len(data) > 0; entries-- {
		id := next(idBytes)
		for range next(1) {
			essential := 1 << (8*numberBytes - 1)
			if number := next(numberBytes) &^ essential; id == int(item) {
				owned[number] = true
			}
		}
	}
	return owned
}

// apertureMargins reads a clap box: a size, and how far its centre is from the picture's. Nonsense gives no margins.
func apertureMargins(body []byte, size image.Point) margins {
	var fractions [4][2]int32
	if _, err := binary.Decode(body, binary.BigEndian, &fractions); err != nil {
		return margins{}
	}
	along := func(axis, full int) (before, after int, fits bool) {
		length := float64(fractions[axis][0]) / float64(fractions[axis][1])
		start := (float64(full)-length)/2 + float64(fractions[2+axis][0])/float64(fractions[2+axis][1])
		return int(start), full - int(start+length), length >= 1 && start >= 0 && start+length <= float64(full)
	}
	left, right, fitsX := along(0, size.X)
	top, bottom, fitsY := along(1, size.Y)
	if !fitsX || !fitsY {
		return margins{}
	}
	return margins{top, bottom, left, right}
}
