package seek

const (
	// slackBytes make up for the other tracks, which the index knows only on average.
	slackBytes = 8 << 10
	// nearBytes are cheaper to fetch than to ask again after.
	nearBytes = 64 << 10
)

// Ranges guesses from where to where a file of a size is read for some frames, which ascend.
func (x *Index) Ranges(frames []int, size int64) (ranges [][2]int64) {
	for i := 0; i < len(frames) && frames[i] >= 0 && frames[i] < len(x.frames); {
		start, last := x.startOf(frames[i]), 0
		for ; i < len(frames) && frames[i] < len(x.frames) && x.startOf(frames[i]) == start; i++ {
			last = max(last, x.frames[frames[i]].packet)
		}
		from := x.starts[start].position
		if from < 0 {
			continue
		}
		to := x.endOf(start, last, size) + slackBytes
		if latest := len(ranges) - 1; latest >= 0 && from < ranges[latest][1]+nearBytes {
			ranges[latest][1] = max(ranges[latest][1], to)
		} else {
			ranges = append(ranges, [2]int64{from, to})
		}
	}
	return ranges
}

// endOf shares the bytes between a start and the next among their packets, and returns where one of those ends.
func (x *Index) endOf(start, packet int, size int64) int64 {
	from, next := x.starts[start], x.starts[min(start+1, len(x.starts)-1)]
	if start+1 == len(x.starts) {
		next.packet, next.position = len(x.sizes), size
	}
	sum := func(end int) (bytes int64) {
		for _, size := range x.sizes[from.packet:max(end, from.packet)] {
			bytes += int64(size)
		}
		return bytes
	}
	spread := max(float64(next.position-from.position)/float64(max(sum(next.packet), 1)), 1)
	return from.position + int64(spread*float64(sum(packet+1)))
}
