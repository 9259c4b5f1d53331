package skip

import (
	"slices"

	"github.com/streamd-io/streamd/ingest/clock"
)

const (
	maxReordered = 16 // frames that may be decoded before one and shown after it
	maxQueued    = 4096
)

// queued is a frame that is in the decoder, or else skipped.
type queued struct {
	place   Place
	stamp   clock.Stamp
	serial  int64 // of its packet, or of the last one that was sent before it
	skipped bool
	between bool // it is skipped for being no keyframe
	alone   bool // it is decoded without the frames around it
	due     bool // it may be wanted
}

// reorderQueue has frames in display order, so that each is counted and timed just as if all had been decoded.
type reorderQueue []queued

// add returns how many frames came before this one and are shown after it.
func (q *reorderQueue) add(f queued) (overtaken int) {
	at := len(*q)
	for at > 0 && (*q)[at-1].place.Compare(f.place) > 0 {
		at--
	}
	*q = slices.Insert(*q, at, f)
	return len(*q) - 1 - at
}

// frameOf gives a packet the time that the decoder would give its frame, if the packet alone tells that.
func (s *FrameSkipper) frameOf(p *packet) queued {
	stamp := clock.Stamp{Ticks: p.Pts(), Length: p.Duration(), Arrival: p.Arrival.UnixNano()}
	stamp.Uptime = clock.Uptime(p.Arrival)
	if !stamp.HasTime() && s.track.Delay() == 0 {
		stamp.Ticks = p.Dts()
	}
	return queued{place: p.Place, stamp: stamp, serial: s.decoder.Serial, due: p.due}
}

func (s *FrameSkipper) queueSkipped(p *packet, between bool) {
	if p.isShown() {
		f := s.frameOf(p)
		f.skipped, f.between = true, between
		overtaken := s.queue.add(f)
		s.reordered = min(max(s.reordered, overtaken), maxReordered)
	}
}

// Decoded must be told of each frame that comes out. It passes those before it, and returns the stamp to go by.
func (s *FrameSkipper) Decoded(serial int64, stamp clock.Stamp) clock.Stamp {
	at := slices.IndexFunc(s.queue, func(f queued) bool { return !f.skipped && f.serial == serial })
	if at < 0 {
		return stamp
	}
	foretold, isAlone := s.queue[at].stamp, s.queue[at].alone
	s.passFirst(at + 1)
	if isAlone { // the decoder's guess needs the frames around it
		return foretold
	}
	if foretold.HasTime() && foretold.Ticks != stamp.Ticks && !s.track.Clockless {
		s.misjudged = true
	}
	return stamp
}

// passSettled counts the skipped frames that no other can come before any more.
func (s *FrameSkipper) passSettled() {
	unsettled, count := maxReordered, 0
	if !s.track.Stored {
		unsettled = max(s.reordered, s.decoder.Codec().Delay())
	}
	for count < len(s.queue)-unsettled && (s.queue[count].skipped || len(s.queue)-count > maxQueued) {
		count++
	}
	s.passFirst(count)
}

func (s *FrameSkipper) passAll() { s.passFirst(len(s.queue)) }

// passFirst forgets those among them that went to the decoder.
func (s *FrameSkipper) passFirst(count int) {
	for _, f := range s.queue[:count] {
		switch {
		case !f.skipped:
		case !s.options.KeyframesOnly && s.gate.Spoils(f.serial) && !s.gate.KeepsDamaged():
			s.gate.Drop(1)
		default:
			s.options.OnSkip(f.stamp, f.between)
		}
	}
	s.queue = slices.Delete(s.queue, 0, count)
}
