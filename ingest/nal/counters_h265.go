package nal

// The syntax is that of H.265's section 7.3.

func (r *CounterReader) readH265(b *bitReader) (_ Counters, found bool) {
	const lastPredicted, firstKeyframe, idr, idrAlone, lastKeyframe, sps, pps = 9, 16, 19, 20, 21, 33, 34
	kind, layer := b.bits(7), b.bits(6)
	b.bits(3) // the temporal layer
	switch isKeyframe := kind >= firstKeyframe && kind <= lastKeyframe; {
	case layer != 0:
	case kind == sps:
		if id, set := h265Sequence(b); !b.failed {
			r.sequences[id] = set
		}
	case kind == pps:
		if id, set := h265Picture(b); !b.failed {
			r.pictures[id] = set
		}
	case (kind <= lastPredicted || isKeyframe) && b.flag(): // a picture's first slice
		if isKeyframe {
			b.bits(1)
		}
		return r.h265Slice(b, kind == idr || kind == idrAlone)
	}
	return Counters{}, false
}

func h265Sequence(b *bitReader) (id int, s sequenceSet) {
	const profileBits, levelBits, maxLayers = 88, 8, 8
	b.bits(4)
	layers := b.bits(3) // beside the first
	b.bits(1 + profileBits + levelBits)
	if layers > 0 {
		described := 0
		for layer := range maxLayers {
			if bits := b.bits(1)*profileBits + b.bits(1)*levelBits; layer < layers {
				described += bits
			}
		}
		b.bits(described)
	}
	id = b.upTo(15)
	s.hasPlanes = b.golomb() == 3 && b.flag()
	b.skip(2) // size
	if b.flag() {
		b.skip(4) // crop
	}
	b.skip(2) // depths
	s.orderBits = b.upTo(12) + 4
	return id, s
}

func h265Picture(b *bitReader) (id int, p pictureSet) {
	id, p.sequence = b.upTo(63), b.golomb()
	b.bits(1) // dependent slices
	p.hasOutput, p.extraBits = b.flag(), b.bits(3)
	return id, p
}

func (r *CounterReader) h265Slice(b *bitReader, isIDR bool) (_ Counters, found bool) {
	s, p := r.setsOf(b)
	if isIDR {
		return Counters{Order: Counter{Period: 1 << s.orderBits}, Restarts: true}, !b.failed
	}
	b.bits(p.extraBits)
	b.skip(1) // the type
	if p.hasOutput {
		b.bits(1)
	}
	if s.hasPlanes {
		b.bits(2)
	}
	order := b.counter(s.orderBits)
	return Counters{Order: order}, !b.failed
}
