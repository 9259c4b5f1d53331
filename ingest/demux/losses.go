package demux

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/internal/location"
)

const (
	// TSPacketBytes is the size of a packet of MPEG-TS.
	TSPacketBytes = 188
	// steadyFrames at one rate tell a skip of the clock from a sender that always leaves some frames out.
	steadyFrames = 16
	// maxMissing frames fit into a gap. A longer one is a jump of the clock.
	maxMissing = 3000
)

var errSegment = errors.New("a segment is missing or incomplete")

// losses is what a demuxer knows of the holes in its stream.
type losses struct {
	gaps          []av.CounterGap // that no packet has been read past
	rtpLost       bool            // since the last packet
	suspect       bool            // the packet before was corrupt
	skipped       bool            // the demuxer has passed over bytes that it could not read
	hasSkipped    bool            // it has ever done so, perhaps while the streams were examined
	segmentLost   bool            // and the gap is still to come
	segmentFailed bool            // which is a loss only if frames are missing
	damage        error           // what a file's end will be reported as
	unsizedEnd    bool            // the server has sent all, and did not say how much that would be
	position      int64           // of the last packet

	rtp rtpNumbers

	dts, period, span int64
	steady            int
}

func (l *losses) note(logged av.Logged) {
	l.gaps = append(l.gaps, logged.CounterGaps...)
	l.rtp.note(logged.RTP)
	l.segmentLost = l.segmentLost || logged.SegmentLost
	l.segmentFailed = l.segmentFailed || logged.SegmentFailed
	l.unsizedEnd = l.unsizedEnd || logged.UnsizedEnd
	if logged.DemuxerError {
		l.skipped, l.hasSkipped = true, true
	}
	if logged.SegmentLost {
		l.damage = errSegment
	} else if logged.CutShort {
		l.damage = io.ErrUnexpectedEOF
	}
}

// missing returns how many frames fit between two that are so far apart.
func (l *losses) missing(step int64) int64 {
	if l.period <= 0 || step <= 0 || step/l.period > maxMissing {
		return 0
	}
	return max((step+l.period/2)/l.period-1, 0)
}

func (d *Demuxer) markLosses(p *av.Packet) {
	l := &d.losses
	if d.options.Kind == location.RTSP {
		d.judgeRTPGaps(p)
	}
	var step int64
	if p.Dts() != av.NoTime && l.dts != av.NoTime {
		step = p.Dts() - l.dts
	}
	l.span += max(step, 0)
	missing := l.missing(step)
	p.Gap.Broken = d.findGap(p, missing > 0)
	corrupt := p.Is(av.Corrupt)
	if l.suspect { // a parser hands out each frame with the flags of the next
		p.Mark(av.Corrupt)
	}
	l.suspect, l.skipped = corrupt, false
	l.dts, l.position = p.Dts(), max(p.Pos(), l.position)
	switch {
	case p.Gap.Broken:
		p.Gap.Lost = missing
	case step > 0 && missing == 0 && 2*step > l.period:
		l.period, l.steady = step, l.steady+1
	case step > 0:
		if l.steady >= steadyFrames && d.mayHideLosses() {
			p.Gap.Unexplained = missing
		}
		l.period, l.steady = step, 0
	}
}

// mayHideLosses is true of MPEG-TS over UDP, whose counters have four bits and so miss one loss in sixteen.
func (d *Demuxer) mayHideLosses() bool { return d.options.URL != nil && d.options.URL.Scheme == "udp" }

// findGap reports whether something was lost before a packet, and corrects FFmpeg's word on whether it is corrupt.
func (d *Demuxer) findGap(p *av.Packet, clockSkips bool) (broken bool) {
	l := &d.losses
	switch {
	case d.isPlaylist():
		// Many servers start each segment's counters afresh, which FFmpeg takes for a loss.
		l.gaps = nil
		if d.live || l.damage == nil {
			p.Unmark(av.Corrupt)
		}
		if l.segmentFailed && clockSkips && p.Is(av.Key) {
			l.segmentFailed, l.segmentLost, l.damage = false, true, errSegment
		}
		broken = l.segmentLost && clockSkips
		l.segmentLost = l.segmentLost && !broken
	case d.live:
		if d.isBrokenOff(p) {
			p.Mark(av.Corrupt)
		}
		broken = d.passGaps(p)
	default:
		if p.Is(av.Corrupt) && d.endsRecording(p) {
			p.Unmark(av.Corrupt)
		}
		isSeam := d.isSeam(p) && !clockSkips
		broken = d.passGaps(p) && !isSeam || l.skipped
	}
	return broken
}

// mayEndCutSegment reports whether a packet is the last before a gap in a stored playlist that is damaged.
// FFmpeg fills such a frame up with the start of the next segment, and H.265 decodes that with no error.
func (d *Demuxer) mayEndCutSegment(p *av.Packet) bool {
	if d.live || d.losses.damage == nil || !d.isPlaylist() {
		return false
	}
	next, err := d.Peek(0)
	return err != nil || next.Dts()-p.Dts() > cmp.Or(d.losses.period, p.Duration())*3/2
}

// isBrokenOff reports whether the packet just read is a camera's last, where only the next shows that one is whole.
func (d *Demuxer) isBrokenOff(p *av.Packet) bool {
	isUnframed := slices.Contains([]string{"mpegts", "mpeg", "h264", "hevc"}, d.container.Name)
	isFlushed := d.container.Name == "rtsp" && nal.HasUnits(p.Codec) && !d.container.IsParsing(p.StreamIndex())
	if !isFlushed && (d.options.URL == nil || !isUnframed || !d.container.AtEnd()) {
		return false
	}
	_, err := d.Peek(0)
	return err != nil
}

// passGaps reports whether there is a gap in the video's counters before a packet.
func (d *Demuxer) passGaps(p *av.Packet) (broken bool) {
	d.losses.gaps = slices.DeleteFunc(d.losses.gaps, func(gap av.CounterGap) bool {
		isOurs, isPast := gap.Stream == d.stream.ID(), p.Pos() < 0 || p.Pos() >= gap.Position
		broken = broken || isOurs && isPast
		return !isOurs || isPast
	})
	return broken
}

// isSeam reports whether the counters break just where a keyframe starts, as they do in files that cat has joined.
func (d *Demuxer) isSeam(p *av.Packet) bool {
	return p.Is(av.Key) && slices.ContainsFunc(d.losses.gaps, func(gap av.CounterGap) bool {
		return gap.Stream == d.stream.ID() && p.Pos() >= gap.Position && p.Pos() < gap.Position+TSPacketBytes
	})
}

// endsRecording reports whether a packet is one of the two before a seam, which FFmpeg flags.
func (d *Demuxer) endsRecording(p *av.Packet) bool {
	for i := 0; i < 2 && d.container.Name == "mpegts"; i++ {
		next, err := d.Peek(i)
		if err != nil {
			return false
		}
		if d.isSeam(next) {
			return d.losses.missing(next.Dts()-p.Dts()) == 0
		}
		p = next
	}
	return false
}

// hasPlayedAll reports whether the frames fill a DASH manifest's duration, of which FFmpeg keeps the whole seconds.
func (d *Demuxer) hasPlayedAll() bool {
	const longerSound = 0.1
	played := float64(d.losses.span+d.losses.period) * d.stream.TimeBase().Float64()
	return played+longerSound > d.container.Duration().Seconds()
}

// ending returns why a file's end is not a sound one, or io.EOF.
func (d *Demuxer) ending() error {
	switch {
	case d.live:
	case d.losses.damage != nil:
		return d.losses.damage
	case d.losses.segmentFailed: // FFmpeg asks for one past the end where a manifest does not list them
		if !d.hasPlayedAll() {
			return errSegment
		}
	case d.losses.skipped:
		return av.ErrInvalidData
	case d.container.Name == "mpegts" && d.container.Option("ts_packetsize") == strconv.Itoa(TSPacketBytes):
		if size := d.container.Size(); size > 0 && (size-d.losses.position)%TSPacketBytes != 0 {
			return io.ErrUnexpectedEOF
		}
	}
	return io.EOF
}
