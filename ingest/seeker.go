package ingest

// #include <libavformat/avformat.h>
import "C"

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"
)

// nearPackets are cheaper to read past than to seek over.
const nearPackets = 32

var errChanged = failf(damaged, "the file has changed since it was indexed")

// seeker reads a file's packets by their numbers in its index.
type seeker struct {
	connection
	index   *Index
	demuxer *demuxer
	track   track
	next    int              // the number of the packet that read returns
	bySum   map[uint32][]int // the starts
}

func (s *seeker) close() {
	if s.demuxer != nil {
		s.demuxer.close()
		s.track.free()
	}
	s.demuxer, s.next = nil, 0
}

func (s *seeker) open() (err error) {
	s.close()
	d := &demuxer{ear: s.ear}
	heard := s.listen(func() {
		if d.container, err = s.openContainer(context.Background()); err == nil && !d.headerSaysAll(s.index.stream) {
			err = d.examine(false)
		}
	})
	if err == nil && s.index.stream >= len(d.streams()) {
		err = errChanged
	}
	if err != nil {
		d.close()
		return heard.explain(err)
	}
	for _, stream := range d.streams() {
		stream.discard = C.AVDISCARD_ALL
	}
	d.stream = d.streams()[s.index.stream]
	d.stream.discard = C.AVDISCARD_DEFAULT
	d.describe(&s.track)
	s.demuxer, s.track.codec.video_delay = d, C.int(s.index.delay)
	return nil
}

// headerSaysAll reports whether a stream can be decoded without examining it, which would itself decode frames.
func (b *container) headerSaysAll(stream int) bool {
	if stream >= len(b.streams()) || !strings.HasPrefix(b.name(), "mov") && !strings.HasPrefix(b.name(), "matroska") {
		return false
	}
	codec := b.streams()[stream].codecpar
	name := codecName(codec.codec_id)
	return slices.Contains(exactCodecs, name) && (codec.extradata_size > 0 || strings.HasPrefix(name, "vp"))
}

// pop passes over what the demuxer takes for losses: the index has found none, and a seek looks like one.
func (s *seeker) pop() (*packet, error) {
	p, err := s.demuxer.peek(0)
	if err == nil {
		s.demuxer.scouted, s.demuxer.losses = s.demuxer.scouted[1:], losses{}
		p.flags &^= C.AV_PKT_FLAG_CORRUPT
	}
	return p, err
}

func (s *seeker) read() (*packet, error) {
	p, err := s.pop()
	if err != nil {
		return nil, failf(damaged, "reading packet %d: %w", s.next, err)
	}
	if s.next++; int32(p.size) != s.index.sizes[s.next-1] {
		p.free()
		return nil, errChanged
	}
	return p, nil
}

// seek makes a start the next packet. If the demuxer lands after it, it aims earlier, and at last reads from the beginning.
func (s *seeker) seek(start int) (err error) {
	target := s.index.starts[start].packet
	if s.demuxer == nil {
		err = s.open()
	}
	if isNear := s.next <= target && target <= s.next+nearPackets; err == nil && !isNear {
		landed := false
		for back := 0; !landed && back <= start && back < 16 && len(s.index.starts) > 1; back = 2*back + 1 {
			landed = s.jump(start-back) && s.find(start)
		}
		if !landed {
			err = s.open()
		}
	}
	for err == nil && s.next < target {
		var p *packet
		if p, err = s.read(); err == nil {
			p.free()
		}
	}
	return err
}

func (s *seeker) jump(start int) (jumped bool) {
	d, to := s.demuxer, s.index.starts[start]
	for _, p := range d.scouted {
		p.free()
	}
	d.scouted = nil
	flags, place, how := d.format.iformat.flags, to.time, C.int(C.AVSEEK_FLAG_BACKWARD)
	if flags&(C.AVFMT_TS_DISCONT|C.AVFMT_NOTIMESTAMPS) != 0 && flags&C.AVFMT_NO_BYTE_SEEK == 0 && to.position >= 0 {
		place, how = to.position, C.AVSEEK_FLAG_BYTE
	}
	s.listen(func() {
		jumped = place != C.AV_NOPTS_VALUE && C.av_seek_frame(d.format, d.stream.index, C.int64_t(place), how) >= 0
	})
	return jumped
}

// find reads on to a packet that it knows, and reports whether that is the start or one before it.
func (s *seeker) find(start int) bool {
	for target := s.index.starts[start].position; ; {
		p, err := s.demuxer.peek(0)
		if err != nil {
			return false
		}
		if found := s.recognize(p); found >= 0 {
			s.next = s.index.starts[found].packet
			return found <= start
		}
		isPast := target >= 0 && int64(p.pos) > target
		_, _ = s.pop() // it is the one just seen
		if p.free(); isPast {
			return false
		}
	}
}

// recognize returns the start that a packet is, or -1. A still scene repeats keyframes, and an edit list may repeat places.
func (s *seeker) recognize(p *packet) int {
	if p.flags&C.AV_PKT_FLAG_KEY == 0 {
		return -1
	}
	if s.bySum == nil {
		s.bySum = map[uint32][]int{}
		for i, start := range s.index.starts {
			s.bySum[start.sum] = append(s.bySum[start.sum], i)
		}
	}
	found, hasTrueTimes := -1, s.demuxer.format.iformat.flags&(C.AVFMT_TS_DISCONT|C.AVFMT_NOTIMESTAMPS) == 0
	for _, i := range s.bySum[crc32.ChecksumIEEE(p.data())] {
		start := &s.index.starts[i]
		if start.position == int64(p.pos) && (p.pos >= 0 || hasTrueTimes) && (!hasTrueTimes || start.time == seekTime(int64(p.pts), int64(p.dts))) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}
