package seek

import (
	"hash/crc32"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
)

// nearPackets are cheaper to read past than to seek over.
const nearPackets = 32

// seeker reads a file's packets by their numbers in its index.
type seeker struct {
	options demux.Options
	index   *Index
	demuxer *demux.Demuxer
	track   *av.Track
	next    int              // the number of the packet that read returns
	bySum   map[uint32][]int // the starts
}

func (s *seeker) close() {
	if s.demuxer != nil {
		s.demuxer.Close()
		s.track.Free()
	}
	s.demuxer, s.next = nil, 0
}

func (s *seeker) open() (err error) {
	s.close()
	s.demuxer, s.track, err = demux.OpenStream(s.options, s.index.stream)
	if err == nil {
		s.track.SetDelay(s.index.delay)
		s.track.AsStored = s.options.Picture.AsStored
	}
	return err
}

func (s *seeker) read() (*av.Packet, error) {
	p, err := s.demuxer.ReadSound()
	if err != nil {
		return nil, failure.New(failure.Damaged, "reading packet %d: %w", s.next, err)
	}
	if int32(p.Size()) != s.index.sizes[s.next] {
		p.Free()
		return nil, failure.ErrChanged
	}
	p.Orientation = s.index.orientationAt(s.next)
	s.next++
	return p, nil
}

// seek makes a start the next packet. If no jump lands before it, it reads from the beginning.
func (s *seeker) seek(start int) error {
	if s.demuxer == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	target := s.index.starts[start].packet
	if isNear := s.next <= target && target <= s.next+nearPackets; !isNear && !s.jump(start) {
		if err := s.open(); err != nil {
			return err
		}
	}
	for s.next < target {
		p, err := s.read()
		if err != nil {
			return err
		}
		p.Free()
	}
	return nil
}

// jump aims earlier and earlier while the demuxer lands after the start.
func (s *seeker) jump(start int) (landed bool) {
	for back := 0; !landed && back <= start && back < 16 && len(s.index.starts) > 1; back = 2*back + 1 {
		aim := s.index.starts[start-back]
		landed = s.demuxer.Jump(aim.time, aim.position) == nil && s.find(start)
	}
	return landed
}

// find reads on to a packet that it knows, and reports whether that is the start or one before it.
func (s *seeker) find(start int) bool {
	target := s.index.starts[start].position
	for isPast := false; !isPast; {
		p, err := s.demuxer.Peek(0)
		if err != nil {
			break
		}
		if found := s.recognize(p); found >= 0 {
			s.next = s.index.starts[found].packet
			return found <= start
		}
		isPast = target >= 0 && p.Pos() > target
		_, _ = s.demuxer.ReadSound() // it is the one just seen
		p.Free()
	}
	return false
}

// recognize returns the start that a packet is, or -1. A still scene repeats keyframes, and an edit list places.
func (s *seeker) recognize(p *av.Packet) int {
	if !p.Is(av.Key) {
		return -1
	}
	if s.bySum == nil {
		s.bySum = map[uint32][]int{}
		for i, start := range s.index.starts {
			s.bySum[start.sum] = append(s.bySum[start.sum], i)
		}
	}
	found := -1
	for _, i := range s.bySum[crc32.ChecksumIEEE(p.Data())] {
		start := &s.index.starts[i]
		fits := p.Pos() >= 0
		if s.demuxer.HasTrueTimes() {
			fits = start.time == seekTime(p.Pts(), p.Dts())
		}
		if fits && start.position == p.Pos() {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}
