package nal

// bitReader reads the fields of a unit, less the bytes that escape start codes. Past the end it gives zeros.
type bitReader struct {
	data    []byte
	current byte
	left    int // of its bits
	zeros   int // the bytes of zero just before
	failed  bool
}

func (b *bitReader) flag() bool { return b.bits(1) == 1 }

func (b *bitReader) bits(count int) (value int) {
	for range count {
		if b.left == 0 {
			b.load()
		}
		b.left--
		value = value<<1 | int(b.current>>b.left&1)
	}
	return value
}

func (b *bitReader) load() {
	if b.zeros >= 2 && len(b.data) > 0 && b.data[0] == 3 {
		b.data, b.zeros = b.data[1:], 0
	}
	b.current, b.left = 0, 8
	if len(b.data) == 0 {
		b.failed = true
		return
	}
	b.current, b.data = b.data[0], b.data[1:]
	b.zeros++
	if b.current != 0 {
		b.zeros = 0
	}
}

// golomb reads a number of variable length.
func (b *bitReader) golomb() int {
	const longest = 32
	for length := range longest {
		if b.flag() {
			return 1<<length - 1 + b.bits(length)
		}
	}
	b.failed = true
	return 0
}

// upTo reads a number of variable length, and fails if it is over a limit.
func (b *bitReader) upTo(limit int) int {
	value := b.golomb()
	b.failed = b.failed || value > limit
	return min(value, limit)
}

// skip passes over numbers of variable length, signed or not.
func (b *bitReader) skip(count int) {
	for range count {
		b.golomb()
	}
}
