package nal

import "slices"

// The syntax is that of H.264's section 7.3.

func (r *CounterReader) readH264(b *bitReader) (_ Counters, found bool) {
	const slice, idr, sps, pps = 1, 5, 7, 8
	isReference := b.bits(3) != 0
	switch kind := b.bits(5); kind {
	case sps:
		if id, set := h264Sequence(b); !b.failed {
			r.sequences[id] = set
		}
	case pps:
		if id, set := h264Picture(b); !b.failed {
			r.pictures[id] = set
		}
	case slice, idr:
		return r.h264Slice(b, Counters{Reference: isReference, Restarts: kind == idr})
	}
	return Counters{}, false
}

var profilesWithChroma = []int{44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244}

func h264Sequence(b *bitReader) (id int, s sequenceSet) {
	profile := b.bits(8)
	b.bits(16) // constraints and level
	id, s.hasChroma = b.upTo(31), true
	if slices.Contains(profilesWithChroma, profile) {
		chroma, lists := b.golomb(), 8
		if chroma == 3 {
			s.hasPlanes, lists = b.flag(), 12
		}
		s.hasChroma = chroma != 0 && !s.hasPlanes
		b.skip(2) // depths
		b.bits(1) // lossless
		if b.flag() {
			skipScalingLists(b, lists)
		}
	}
	s.frameBits = b.upTo(12) + 4
	switch orderType := b.golomb(); orderType {
	case 0:
		s.orderBits = b.upTo(12) + 4
	case 1:
		s.hasDeltas = !b.flag()
		b.skip(2)
		b.skip(b.upTo(255)) // the cycle of offsets
	}
	b.skip(1) // references
	s.maySkip = b.flag()
	b.skip(2) // size
	s.hasFields = !b.flag()
	return id, s
}

func skipScalingLists(b *bitReader, lists int) {
	for list := range lists {
		if !b.flag() {
			continue
		}
		size := 16
		if list >= 6 {
			size = 64
		}
		for scale := 8; size > 0 && scale%256 != 0; size-- {
			if delta := b.golomb(); delta%2 == 1 {
				scale += (delta + 1) / 2
			} else {
				scale -= delta / 2
			}
		}
	}
}

func h264Picture(b *bitReader) (id int, p pictureSet) {
	id, p.sequence = b.upTo(255), b.golomb()
	b.bits(1) // entropy coding
	p.hasBottomOrder = b.flag()
	b.upTo(0) // slice groups, which FFmpeg does not decode
	p.references = [2]int{b.upTo(31) + 1, b.upTo(31) + 1}
	p.weighsP, p.weighsB = b.flag(), b.bits(2) == 1
	b.skip(3) // quantizers
	b.bits(2) // deblocking and constrained intra
	p.hasRedundant = b.flag()
	return id, p
}

func (r *CounterReader) h264Slice(b *bitReader, c Counters) (_ Counters, found bool) {
	b.skip(1)                                     // the first macroblock
	lists := [...]int{1, 2, 0, 1, 0}[b.upTo(9)%5] // of references, for the types P, B, I, SP and SI
	s, p := r.setsOf(b)
	if s.hasPlanes {
		b.bits(2)
	}
	c.Frame, c.MaySkip = b.counter(s.frameBits), s.maySkip
	c.Field = s.hasFields && b.flag()
	c.Bottom = c.Field && b.flag()
	if c.Restarts {
		b.skip(1) // the keyframe's number
	}
	if s.orderBits > 0 {
		c.Order = b.counter(s.orderBits)
	} else if s.hasDeltas {
		b.skip(1)
	}
	if b.failed || c.Restarts || !c.Reference {
		return c, !b.failed
	}
	if p.hasBottomOrder && !c.Field && (s.orderBits > 0 || s.hasDeltas) {
		b.skip(1)
	}
	if p.hasRedundant {
		b.skip(1)
	}
	references := readReferenceLists(b, p.references[:lists])
	if lists == 1 && p.weighsP || lists == 2 && p.weighsB {
		skipWeights(b, references, s.hasChroma)
	}
	c.RestartsAfter = forgetsReferences(b)
	return c, true
}

// readReferenceLists takes the usual length of each list, and returns the sum of their lengths in this slice.
func readReferenceLists(b *bitReader, lengths []int) (references int) {
	const endOfChanges = 3
	if len(lengths) == 2 {
		b.bits(1) // direct prediction
	}
	overrides := len(lengths) > 0 && b.flag()
	for _, length := range lengths {
		if overrides {
			length = b.upTo(31) + 1
		}
		references += length
	}
	for range lengths {
		for changes := b.flag(); changes && !b.failed && b.upTo(endOfChanges) != endOfChanges; {
			b.skip(1)
		}
	}
	return references
}

func skipWeights(b *bitReader, references int, hasChroma bool) {
	b.skip(1)
	if hasChroma {
		b.skip(1)
	}
	for range references {
		if b.flag() {
			b.skip(2)
		}
		if hasChroma && b.flag() {
			b.skip(4)
		}
	}
}

// forgetsReferences looks among the operations on the decoder's memory for the one that empties it.
func forgetsReferences(b *bitReader) bool {
	const end, forgetAll = 0, 5
	arguments := [...]int{1: 1, 2: 1, 3: 2, 4: 1, 6: 1}
	for hasOperations := b.flag(); hasOperations; {
		operation := b.upTo(len(arguments) - 1)
		if operation == end || operation == forgetAll || b.failed {
			return operation == forgetAll
		}
		b.skip(arguments[operation])
	}
	return false
}
