// Package skip keeps from the decoder the packets that no wanted frame needs. It is not for other programs.
package skip

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/decode"
)

// Options says which frames are wanted. With no Due, KeyframesOnly or Watcher, all are decoded.
type Options struct {
	Due           func(before, elapsed time.Duration) bool // as in ingest.Options
	KeyframesOnly bool
	MaxGOP        time.Duration // for which KeyframesOnly waits for a camera's next keyframe
	Watcher       Watcher       // if set, lets a still scene sleep

	// OnSkip hears of each frame that is left out, in its turn among those that are decoded. It must tick the clock.
	OnSkip func(stamp clock.Stamp, betweenKeyframes bool)
	// OnSound hears of each packet that would give a clean picture, though it may not be decoded.
	OnSound func()
	// OnFewKeyframes hears why KeyframesOnly finds few in a file.
	OnFewKeyframes func(cause error)
}

// policy is a way to choose frames.
type policy interface {
	// choose returns how many of the held packets can go on now.
	choose(ended bool) int
	// feed decodes one of them, or leaves it out.
	feed(*packet) error
}

// allFrames is the policy that leaves none out.
type allFrames struct{ *FrameSkipper }

func (a allFrames) choose(bool) int      { return len(a.held) }
func (a allFrames) feed(p *packet) error { return a.send(p.Packet) }

type packet struct {
	*av.Packet
	Header
	due, skip bool
}

// isShown is false for a packet with no picture, and for one that an edit list hides.
func (p *packet) isShown() bool { return !p.Blank && !p.Is(av.Hidden) }

// FrameSkipper holds packets back until its policy knows whether they are needed, and passes those on to a gate.
type FrameSkipper struct {
	options Options
	gate    *decode.Gate
	decoder *decode.Decoder
	track   *av.Track
	clock   *clock.Clock
	policy  policy   // nil if all frames are decoded
	sleeper *sleeper // if there is a Watcher

	headers   *HeaderReader
	gops      gopPredictor
	held      []packet
	heldBytes int
	queue     reorderQueue
	reordered int   // the most frames that one has been seen to overtake
	drainedAt int64 // the decoder's serial then

	misjudged   bool // a frame has come out with another time than its packet's
	interrupted bool // something has been lost since the last keyframe, where only those are decoded
}

// New returns a skipper for one codec, which must be closed.
func New(gate *decode.Gate, c *clock.Clock, options Options) *FrameSkipper {
	d := gate.Decoder
	s := &FrameSkipper{options: options, gate: gate, decoder: d, track: d.Track, clock: c, drainedAt: d.Serial}
	switch {
	case options.KeyframesOnly:
		s.policy = &keyframes{FrameSkipper: s}
	case options.Due != nil:
		s.policy = &dueFrames{FrameSkipper: s}
	case options.Watcher != nil:
		s.policy = allFrames{s}
	default:
		return s
	}
	if options.Watcher != nil && !options.KeyframesOnly && !d.Track.IntraOnly {
		s.sleeper = &sleeper{FrameSkipper: s}
	}
	s.headers = NewHeaderReader(d.Track, d.Log)
	return s
}

// Close counts as drops a camera's frames that an error has kept from their turn.
func (s *FrameSkipper) Close() {
	if s.sleeper != nil {
		s.held = append(s.held, s.sleeper.slept...)
		s.sleeper.forgetStart()
	}
	if s.track.Live {
		lost := len(s.queue)
		for _, p := range s.held {
			if !p.Is(av.Hidden) {
				lost++
			}
		}
		s.gate.Drop(int64(lost))
	}
	free(s.held)
	if s.policy != nil {
		s.headers.Free()
	}
}

// Offer takes a packet over.
func (s *FrameSkipper) Offer(in *av.Packet) error {
	s.gate.FindLoss(in)
	s.track.Orient(in) // before it may be left out
	if s.policy == nil {
		defer in.Free()
		return s.send(in)
	}
	p := packet{Packet: in, Header: s.headers.Read(in)}
	s.gops.note(&p)
	if !s.gate.IsBroken() && s.clock.Frames > 0 && !s.interrupted {
		s.options.OnSound()
	}
	if s.sleeper != nil {
		return s.sleeper.offer(p)
	}
	return s.enqueue(p)
}

func (s *FrameSkipper) send(p *av.Packet) error {
	if admitted, err := s.gate.Admit(p, s.flush); !admitted {
		return err
	}
	return s.gate.Send(p)
}

// enqueue takes packets over for the policy.
func (s *FrameSkipper) enqueue(packets ...packet) error {
	for _, p := range packets {
		s.held = append(s.held, p)
		s.heldBytes += p.Size()
	}
	return s.release(false)
}

// Wake decodes what is held of a still scene, to its last frame.
func (s *FrameSkipper) Wake() error {
	if s.sleeper == nil || !s.sleeper.isAsleep {
		return nil
	}
	return s.Finish()
}

// Abandon skips that instead, as at a stop.
func (s *FrameSkipper) Abandon() {
	if s.sleeper != nil && s.sleeper.isAsleep {
		s.sleeper.abandon()
	}
}

// Finish takes out the last frames, which B-frames, decoder threads and the skipper hold back.
func (s *FrameSkipper) Finish() error {
	if s.sleeper != nil {
		if err := s.sleeper.wake(); err != nil {
			return err
		}
	}
	return s.finish()
}

func (s *FrameSkipper) finish() error {
	if err := s.release(true); err != nil {
		return err
	}
	return s.flush()
}

// release passes on the held packets whose fate is clear, which is all of them once the input has ended.
func (s *FrameSkipper) release(ended bool) error {
	for len(s.held) > 0 {
		count := s.policy.choose(ended)
		if count == 0 {
			break
		}
		for i := range count {
			p := &s.held[i]
			err := s.policy.feed(p)
			s.heldBytes -= p.Size()
			p.Free()
			if err != nil {
				s.held = slices.Delete(s.held, 0, i+1)
				return err
			}
			s.passSettled()
		}
		s.held = slices.Delete(s.held, 0, count)
	}
	return nil
}

// leadingOf returns the packets that follow a keyframe and are shown before it.
func leadingOf(packets []packet) []packet {
	count := 1
	for count < len(packets) && packets[count].Place.Compare(packets[0].Place) < 0 {
		count++
	}
	return packets[1:count]
}
