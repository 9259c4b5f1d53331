package demux

import (
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// habitFrames at the start of a connection over TCP show whether gaps are only the camera's way to count.
const habitFrames = 24

// habit is where a camera skips sequence numbers with nothing lost.
type habit int

const (
	skipsNowhere       habit = iota
	skipsBetweenFrames       // as when its sound shares the numbers
	skipsEverywhere          // as when it counts in twos, or swaps the bytes
)

// rtpNumbers is what FFmpeg's RTSP client has said of the sequence numbers. Places count the bytes of the video.
type rtpNumbers struct {
	packets, gaps int
	gapsAt        []int64 // that no frame has passed
	unlistedTo    int64   // up to here, there were too many gaps to list

	frames    int
	place     int64 // of the next frame
	habit     habit
	isSettled bool
}

func (n *rtpNumbers) note(counts av.RTPCounts) {
	n.packets, n.gaps = n.packets+counts.Interleaved, n.gaps+counts.Gaps
	n.gapsAt = append(n.gapsAt, counts.GapsAt...)
	if counts.Gaps > len(counts.GapsAt) {
		n.unlistedTo = counts.GapsAt[len(counts.GapsAt)-1]
	}
}

// gapsOf says where a frame has gaps.
func (n *rtpNumbers) gapsOf(start, end int64) (before, within, after bool) {
	within = start < n.unlistedTo
	for _, at := range n.gapsAt {
		before, within, after = before || at == start, within || at > start && at < end, after || at == end
	}
	return before, within, after
}

// judgeRTPGaps marks the frames that a gap has touched. FFmpeg's own word comes too early for those that it has kept
// while it examined the stream, and does not tell a loss from a habit.
func (d *Demuxer) judgeRTPGaps(p *av.Packet) {
	n := &d.losses.rtp
	if !n.isSettled && n.gaps > 0 {
		n.isSettled, n.habit = true, d.findHabit(p)
	}
	end := n.place + int64(p.Size())
	before, within, after := n.gapsOf(n.place, end)
	n.frames, n.place = n.frames+1, end
	n.gapsAt = slices.DeleteFunc(n.gapsAt, func(at int64) bool { return at < end })
	switch {
	case p.Codec == nal.MJPEG, n.habit == skipsEverywhere: // FFmpeg drops a JPEG that lacks a part
		p.Unmark(av.Corrupt)
	case n.habit == skipsBetweenFrames && !within:
		p.Unmark(av.Corrupt)
	case within || after:
		p.Mark(av.Corrupt)
	case before && nal.Survey(p.Codec, p.Data()).Opens:
		d.losses.suspect = false
	}
}

// findHabit reads ahead from the first frame that may have a gap.
func (d *Demuxer) findHabit(first *av.Packet) habit {
	const unjudged = 3 // packets: the first, one that waits in the queue, and one after the number 0
	n := &d.losses.rtp
	if n.packets == 0 || n.frames > habitFrames/4 || !nal.HasUnits(first.Codec) {
		return skipsNowhere
	}
	var times []int64
	between, isOnlyBetween := 0, true
	for i, p, start := 0, first, n.place; i < habitFrames; i++ {
		_, within, after := n.gapsOf(start, start+int64(p.Size()))
		isOnlyBetween = isOnlyBetween && !within
		if after {
			between++
		}
		if p.Pts() != av.NoTime {
			times = append(times, p.Pts())
		}
		if !isOnlyBetween && n.gaps+unjudged < n.packets {
			return skipsNowhere
		}
		start += int64(p.Size())
		var err error
		if p, err = d.Peek(i); err != nil {
			return skipsNowhere
		}
	}
	switch {
	case n.gaps+unjudged >= n.packets:
		return skipsEverywhere
	case isOnlyBetween && between >= habitFrames/4 && lacksNoFrame(times):
		return skipsBetweenFrames
	default:
		return skipsNowhere
	}
}

// lacksNoFrame reports whether times are evenly spaced, but for the last ones, whose B-frames may be still to come.
func lacksNoFrame(times []int64) bool {
	slices.Sort(times)
	var steps []int64
	for i := 1; i < len(times)*3/4; i++ {
		steps = append(steps, times[i]-times[i-1])
	}
	slices.Sort(steps)
	return len(steps) > 0 && steps[len(steps)-1] <= steps[len(steps)/2]*3/2
}
