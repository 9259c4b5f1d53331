package dataset

// indicesOf returns the frames of one of an item's samples, in the clip's order. They may repeat, and start again.
// The formulas are worked out in integers, so no rounding error moves a frame.
func (d *Dataset) indicesOf(o Order, it *item, ordinal int, t *timeline) []int {
	place := d.placesOf(o, it, ordinal, t.length)
	indices := make([]int, d.clip().Frames)
	for k := range indices {
		indices[k] = t.frame(place(k))
	}
	return indices
}

// placesOf returns where each frame of a sample lies on its item's timeline.
func (d *Dataset) placesOf(o Order, it *item, ordinal, length int) func(k int) int {
	clip := d.clip()
	isShort := length < clip.Span()
	gaps := max(clip.Frames-1, 1)
	switch {
	case isShort && d.short() == "loop":
		return func(k int) int { return k * clip.Stride % length }
	case isShort && d.short() == "repeat_last": // the last that the stride reaches, as in torchcodec
		return func(k int) int { return min(k, (length-1)/clip.Stride) * clip.Stride }
	case clip.Spread == "even":
		return func(k int) int { return k * (length - 1) / gaps }
	case clip.Spread == "even_rounded":
		return func(k int) int { return divideToEven(k*(length-1), gaps) }
	case clip.Spread == "segments":
		// floor((k+u)·N/T) is floor((k·N + floor(u·N))/T).
		offset := d.segmentOffsets(o, it, ordinal, length)
		return func(k int) int { return (k*length + offset(k)) / clip.Frames }
	default:
		start := d.startOf(o, it, ordinal)
		return func(k int) int { return start + k*clip.Stride }
	}
}

// segmentOffsets returns floor(u·length) for each segment, where u is how far into it its frame lies.
func (d *Dataset) segmentOffsets(o Order, it *item, ordinal, length int) func(k int) int {
	if d.placesEvenly() {
		return func(int) int { return (2*ordinal + 1) * length / (2 * d.PerVideo) }
	}
	key := keyOf("segments", o.Seed, o.Epoch, it.end, ordinal)
	return func(k int) int { return int(mix(key+uint64(k)*golden) % uint64(length)) }
}

// startOf returns where on its item's timeline a clip starts. Random starts repeat only when an item has too few.
func (d *Dataset) startOf(o Order, it *item, ordinal int) int {
	switch {
	case d.PerVideo == 0:
		return ordinal * d.clip().Step
	case !d.placesEvenly():
		return newPermutation(it.starts, "start", o.Seed, o.Epoch, it.end).at(ordinal % it.starts)
	case d.PerVideo == 1:
		return (it.starts - 1) / 2
	default:
		return ordinal * (it.starts - 1) / (d.PerVideo - 1)
	}
}

// divideToEven rounds a quotient to the nearest integer, and a half to the even one.
func divideToEven(dividend, divisor int) int {
	quotient, twiceRest := dividend/divisor, dividend%divisor*2
	if twiceRest > divisor || twiceRest == divisor && quotient%2 == 1 {
		return quotient + 1
	}
	return quotient
}
