package skip

import (
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// flush leaves no frame uncounted, unless it fails. A file may then be read again,
// so the frames that were left out must not take the indexes of those that the decoder kept.
func (s *FrameSkipper) flush() error {
	err := s.drain()
	if err == nil {
		s.passAll()
	}
	return err
}

func (s *FrameSkipper) drain() error {
	err := s.decoder.Drain()
	s.drainedAt = s.decoder.Serial
	if err == nil {
		s.queue = slices.DeleteFunc(s.queue, func(f queued) bool { return !f.skipped })
	}
	return err
}

// leaveOut keeps a packet from the decoder, or only its picture if later ones may need the rest.
func (s *FrameSkipper) leaveOut(p *packet) error {
	if !p.Informs {
		return nil
	}
	return s.decoder.SendHeaders(p.Packet)
}

// forget drains a decoder that has only been given keyframes, unless it is as good as new.
func (s *FrameSkipper) forget() error {
	if s.decoder.Serial == s.drainedAt {
		return nil
	}
	s.drainedAt = s.decoder.Serial
	return s.decoder.Drain()
}

// decodeAlone has a keyframe's picture out before it returns. It spares H.264 the flush where it can, since that makes
// FFmpeg set up the decoder anew, on a GPU too.
func (s *FrameSkipper) decodeAlone(p *packet, isOut func() bool) error {
	if !p.Resets {
		if err := s.forget(); err != nil {
			return err
		}
	}
	err := s.gate.Send(p.Packet)
	if err == nil && !isOut() && p.Resets && p.Codec == nal.H264 {
		end := av.NewPacket(p.Codec, s.headers.units.EndOfSequence())
		defer end.Free()
		err = s.decoder.SendUntagged(end)
	}
	if err == nil && !isOut() {
		err = s.forget()
	}
	return err
}
