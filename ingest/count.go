package ingest

import (
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
)

// handle takes over a decoded frame.
func (p *playback) handle(decoded av.Frame, tag av.Tag) error {
	s, stopped := p.source, p.ctx.Err()
	if stopped != nil && !p.track.Live { // a file's frames are not lost: it can be read again
		decoded.Free()
		return stopped
	}
	stamp := clock.Stamp{Arrival: tag.Arrival, Uptime: tag.Uptime}
	stamp.Ticks, stamp.Length = decoded.Ticks()
	stamp = p.skipper.Decoded(tag.Serial, stamp)
	isDamaged := p.gate.Judge(decoded, tag, s.index)
	if stopped != nil || isDamaged && !p.gate.KeepsDamaged() {
		p.gate.Drop(1)
		decoded.Free()
		return nil
	}
	defer p.watchdog.sawPicture()
	neighbour := decoded
	if isDamaged {
		neighbour = av.Frame{}
	}
	if err := p.releaseHeld(neighbour); err != nil {
		if p.track.Live {
			p.gate.Drop(1)
		}
		decoded.Free()
		return err
	}
	index := p.count(stamp)
	s.tally.add(1, isDamaged)
	if found, ok := p.keyframes.find(decoded); ok && p.gate.Faults == 0 && !isDamaged {
		found.Index, found.Played = index, s.clock.Elapsed
		s.options.OnKeyframe(found)
	}
	if p.inspect != nil {
		p.inspect(decoded, tag)
		decoded.Free()
		return nil
	}
	return p.admit(counted{decoded, tag, index, isDamaged})
}

// count gives the next frame its index and its time, whether it has been decoded or not.
func (p *playback) count(stamp clock.Stamp) (index int64) {
	s := p.source
	if p.track.Pictures != nil && !p.track.Live { // a bad file leaves a gap
		s.index = stamp.Ticks
	}
	s.index++
	s.clock.Tick(stamp)
	p.keyframes.seeTime(stamp.Ticks)
	if s.lap == 1 && s.lapLength == 0 {
		s.lapLength = s.clock.Elapsed - s.options.Played
	}
	s.pacer.Pass(s.clock.Elapsed, p.track)
	if p.gate.WeighLoad(s.clock.Elapsed) {
		s.needsThreads = true
		s.options.Log.Info("one thread cannot keep up, so several will decode; each holds a frame back")
	}
	return s.index - 1
}
