package ingest

/*
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include "heard.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"io"
	"slices"
)

const (
	tsPacketBytes = 188
	// steadyFrames at one rate make a missing frame more likely lost than never filmed.
	steadyFrames = 100
	// maxMissing frames fit into a gap. A longer one is a jump of the clock.
	maxMissing = 3000
)

var errSegment = errors.New("a segment is missing or incomplete")

// losses is what a demuxer knows of the holes in its stream.
type losses struct {
	counters    []C.Loss // gaps in MPEG-TS counters that no packet has been read past
	suspect     bool     // the packet before was corrupt
	skipped     bool     // the demuxer has passed over bytes that it could not read
	hasSkipped  bool     // it has ever done so, perhaps while the streams were examined
	segmentLost bool     // and the gap is still to come
	harm        error    // what a file's end will be reported as
	unsizedEnd  bool     // the server has sent all, and did not say how much that would be
	lastAt      C.int64_t

	dts, period C.int64_t
	steady      int
}

func (l *losses) hear(h hearing) {
	l.counters, l.segmentLost = append(l.counters, h.losses...), l.segmentLost || h.segmentLost
	l.skipped, l.unsizedEnd = l.skipped || h.demuxerError, l.unsizedEnd || h.unsizedEnd
	l.hasSkipped = l.hasSkipped || h.demuxerError
	if h.segmentLost {
		l.harm = errSegment
	} else if h.cutShort {
		l.harm = io.ErrUnexpectedEOF
	}
}

// missing returns how many frames fit between two that are so far apart.
func (l *losses) missing(step C.int64_t) int64 {
	if l.period <= 0 || step <= 0 || step/l.period > maxMissing {
		return 0
	}
	return max(int64((step+l.period/2)/l.period)-1, 0)
}

func (d *demuxer) markLosses(p *packet) {
	step := C.int64_t(0)
	if p.dts != C.AV_NOPTS_VALUE && d.dts != C.AV_NOPTS_VALUE {
		step = p.dts - d.dts
	}
	missing := d.missing(step)
	switch {
	case d.isPlaylist():
		// Many servers start each segment's counters afresh, which FFmpeg takes for a loss.
		if d.counters = nil; d.live || d.harm == nil {
			p.flags &^= C.AV_PKT_FLAG_CORRUPT
		}
		p.broken = d.segmentLost && missing > 0
		d.segmentLost = d.segmentLost && !p.broken
	case d.live:
		if d.isBrokenOff() {
			p.flags |= C.AV_PKT_FLAG_CORRUPT
		}
		// The counters have four bits, so one loss in sixteen shows only in the clock.
		if p.broken = d.passCounters(p); !p.broken && d.isLossy && missing > 0 && d.steady >= steadyFrames {
			p.broken, d.steady = true, 0
		}
	default:
		if p.isCorrupt() && d.endsRecording(p) {
			p.flags &^= C.AV_PKT_FLAG_CORRUPT
		}
		isSeam := d.isSeam(p) && missing == 0
		p.broken = d.passCounters(p) && !isSeam || d.skipped
	}
	corrupt := p.isCorrupt()
	if d.suspect { // a parser hands out each frame with the flags of the next
		p.flags |= C.AV_PKT_FLAG_CORRUPT
	}
	d.suspect, d.skipped, d.dts, d.lastAt = corrupt, false, p.dts, max(p.pos, d.lastAt)
	switch {
	case p.broken:
		p.lost = missing
	case step > 0 && missing == 0 && 2*step > d.period:
		d.period, d.steady = step, d.steady+1
	case step > 0:
		d.period, d.steady = step, 0
	}
}

// mayEndCutSegment reports whether a packet is the last before a gap in a stored playlist that has come to harm.
// FFmpeg fills such a frame up with the start of the next segment, and H.265 decodes that with no error.
func (d *demuxer) mayEndCutSegment(p *packet) bool {
	if d.live || d.harm == nil || !d.isPlaylist() {
		return false
	}
	next, err := d.peek(0)
	return err != nil || next.dts-p.dts > cmp.Or(d.period, p.duration)*3/2
}

// isBrokenOff reports whether the packet just read is a camera's last, in a format where only the next frame shows that one is whole.
func (d *demuxer) isBrokenOff() bool {
	if !d.isRemote || !slices.Contains([]string{"mpegts", "mpeg", "h264", "hevc"}, d.name()) || d.format.pb.eof_reached == 0 {
		return false
	}
	_, err := d.peek(0)
	return err != nil
}

// passCounters reports whether there is a gap in the video's counters before a packet.
func (d *demuxer) passCounters(p *packet) (broken bool) {
	d.counters = slices.DeleteFunc(d.counters, func(loss C.Loss) bool {
		isOurs, isPast := loss.stream == d.stream.id, p.pos < 0 || p.pos >= loss.position
		broken = broken || isOurs && isPast
		return !isOurs || isPast
	})
	return broken
}

// isSeam reports whether the counters break just where a keyframe starts, as they do in files that cat has joined.
func (d *demuxer) isSeam(p *packet) bool {
	return p.flags&C.AV_PKT_FLAG_KEY != 0 && slices.ContainsFunc(d.counters, func(loss C.Loss) bool {
		return loss.stream == d.stream.id && p.pos >= loss.position && p.pos < loss.position+tsPacketBytes
	})
}

// endsRecording reports whether a packet is one of the two before a seam, which FFmpeg flags.
func (d *demuxer) endsRecording(p *packet) bool {
	for i := 0; i < 2 && d.name() == "mpegts"; i++ {
		next, err := d.peek(i)
		if err != nil {
			return false
		}
		if d.isSeam(next) {
			return d.missing(next.dts-p.dts) == 0
		}
		p = next
	}
	return false
}

// ending returns why a file's end is not a sound one, or io.EOF.
func (d *demuxer) ending() error {
	if d.live {
		return io.EOF
	}
	if d.harm != nil {
		return d.harm
	}
	if d.skipped {
		return errInvalidData
	}
	var size C.int64_t
	if d.name() == "mpegts" {
		C.av_opt_get_int(d.format.priv_data, cString("ts_packetsize"), 0, &size)
	}
	if size == tsPacketBytes && d.hasSize() && (C.avio_size(d.format.pb)-d.lastAt)%tsPacketBytes != 0 {
		return io.ErrUnexpectedEOF
	}
	return io.EOF
}
