package jpeg

import "bytes"

// scan is the coded data of a sequential picture. An MCU is the least group of blocks that has all components.
type scan struct {
	data                []byte
	blocks              []block
	mcuWidth, mcuHeight int
}

type block struct{ dc, ac *huffman }

// huffman gives, for the next 16 bits, the length of their code above its symbol, or 0 if they start with none.
type huffman [1 << 16]uint16

func newHuffman(table []byte) *huffman {
	var h huffman
	free, symbols := h[:], table[17:]
	for length := 1; length <= 16; length++ {
		for range table[length] {
			span := min(1<<(16-length), len(free))
			for i := range span {
				free[i] = uint16(length)<<8 | uint16(symbols[0])
			}
			free, symbols = free[span:], symbols[1:]
		}
	}
	return &h
}

// newScan returns nil unless one scan holds all components, and the header has its tables.
func newScan(header []Segment, data []byte) *scan {
	const componentsAt, maxComponents = 6, 4
	frame, start := Find(header, SOF0, SOF1).Body, Find(header, SOS).Body
	if len(frame) < componentsAt || len(start) == 0 {
		return nil
	}
	count := int(start[0])
	if count == 0 || count > maxComponents || len(frame) != componentsAt+3*count || len(start) <= 2*count {
		return nil
	}
	tables := map[byte][]byte{}
	for _, segment := range header {
		if segment.Marker == DHT {
			for _, table := range HuffmanTables(segment.Body) {
				tables[table[0]] = table
			}
		}
	}
	s := &scan{data: data}
	for i := range count {
		const acClass = 0x10
		sampling, choice := frame[componentsAt+3*i+1], start[2+2*i]
		across, down := int(sampling>>4), int(sampling&15)
		if count == 1 {
			across, down = 1, 1
		}
		dc, ac := tables[choice>>4], tables[acClass|choice&15]
		if dc == nil || ac == nil || across*down == 0 {
			return nil
		}
		each := block{newHuffman(dc), newHuffman(ac)}
		for range across * down {
			s.blocks = append(s.blocks, each)
		}
		s.mcuWidth, s.mcuHeight = max(s.mcuWidth, 8*across), max(s.mcuHeight, 8*down)
	}
	return s
}

// countMCUs walks the codes, and computes no pixel.
func (s *scan) countMCUs() (count int) {
	data, _, hasEnd := bytes.Cut(s.data, End)
	if !hasEnd {
		return 0
	}
	for len(data) > 0 {
		var interval bitReader
		interval.data, data = cutInterval(data)
		for interval.skipMCU(s.blocks) {
			count++
		}
	}
	return count
}

// cutInterval returns the bits up to the next restart marker, without the zeros that are stuffed into them.
func cutInterval(data []byte) (bits, rest []byte) {
	for {
		before, after, _ := bytes.Cut(data, []byte{0xff})
		bits = append(bits, before...)
		for len(after) > 0 && after[0] == 0xff { // padding
			after = after[1:]
		}
		if len(after) == 0 {
			return trimPadding(bits), nil
		}
		if after[0] != 0 {
			return bits, after[1:]
		}
		bits, data = append(bits, 0xff), after[1:]
	}
}

// trimPadding cuts a run of zeros short, which would count as blocks. A flat MCU may end with a few of its own.
func trimPadding(bits []byte) []byte {
	const own = 4
	return bits[:min(len(bytes.TrimRight(bits, "\x00"))+own, len(bits))]
}

type bitReader struct {
	data []byte
	at   int
}

func (r *bitReader) skipMCU(blocks []block) (isWhole bool) {
	const endOfBlock, coefficients = 0, 64
	for _, b := range blocks {
		if _, ok := r.skipCoefficient(b.dc); !ok {
			return false
		}
		for i := 1; i < coefficients; i++ {
			symbol, ok := r.skipCoefficient(b.ac)
			if !ok {
				return false
			}
			if symbol == endOfBlock {
				break
			}
			i += int(symbol >> 4)
		}
	}
	return true
}

func (r *bitReader) skipCoefficient(table *huffman) (symbol byte, ok bool) {
	var next [3]byte
	copy(next[:], r.data[r.at/8:])
	window := uint32(next[0])<<16 | uint32(next[1])<<8 | uint32(next[2])
	code := table[uint16(window>>(8-r.at%8))]
	r.at += int(code>>8 + code&15)
	return byte(code), code != 0 && r.at <= 8*len(r.data)
}
