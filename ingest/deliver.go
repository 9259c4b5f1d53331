package ingest

import (
	"fmt"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/filter"
)

// counted is a frame that has its index. The source's clock stays at it until it has been passed on.
type counted struct {
	av.Frame
	tag       av.Tag
	index     int64
	isDamaged bool
}

// window has the frames that deinterlacing needs beside the newest.
type window struct {
	held          counted  // an interlaced frame that waits for the next
	previous      av.Frame // the last that was passed on, unless it was damaged
	previousIndex int64
}

// admit takes a frame over, and passes it on unless it must wait for the next.
func (p *playback) admit(c counted) error {
	if p.filters.Deinterlaces(c.Frame) && !p.source.options.KeyframesOnly {
		p.window.held = c
		return nil
	}
	return p.pass(c, av.Frame{})
}

// releaseHeld passes on the frame that waits, if one does. next is the sound frame that has just come, if any has.
func (p *playback) releaseHeld(next av.Frame) error {
	held := p.window.held
	if held.Frame.Frame == nil {
		return nil
	}
	if p.hasLostNext() {
		next = av.Frame{}
	}
	p.window.held = counted{}
	return p.pass(held, next)
}

// hasLostNext reports whether the frame after the held one has been dropped.
func (p *playback) hasLostNext() bool { return p.source.index != p.window.held.index+1 }

// closeWindow counts a camera's frame that a stall or an error has kept from its turn.
func (p *playback) closeWindow() {
	if p.window.held.Frame.Frame != nil && p.track.Live {
		p.source.index-- // it has one already
		p.gate.Drop(1)
	}
	p.window.held.Discard()
	p.window.previous.Discard()
}

// pass takes a frame over, and keeps a reference for the next if that may need one.
func (p *playback) pass(c counted, next av.Frame) error {
	w, o := &p.window, &p.source.options
	if !o.Picture.Deinterlace || o.KeyframesOnly {
		return p.deliverIfWanted(c, filter.Neighbours{})
	}
	previous := w.previous
	defer previous.Discard()
	neighbours := filter.Neighbours{After: next}
	if w.previousIndex == c.index-1 {
		neighbours.Before = previous
	}
	w.previous, w.previousIndex = av.Frame{}, c.index
	if !c.isDamaged {
		w.previous = c.Copy()
	}
	return p.deliverIfWanted(c, neighbours)
}

// deliverIfWanted decides on the frame before it touches any pixel.
func (p *playback) deliverIfWanted(c counted, neighbours filter.Neighbours) error {
	s := p.source
	if !s.options.Wanted(c.index, s.clock.Elapsed) {
		c.Free()
		return nil
	}
	frame, err := p.filters.Wrap(c.Frame, neighbours)
	if err != nil {
		c.Free()
		return fmt.Errorf("frame %d: %w", c.index, err)
	}
	frame.Index, frame.PTS, frame.Damaged = c.index, s.clock.PTS, c.isDamaged
	frame.Arrival = p.await(c.tag)
	if c.tag.CameraTime != 0 {
		frame.CameraTime = time.Unix(0, c.tag.CameraTime)
	}
	s.hasFaults = s.hasFaults || p.gate.Faults > 0
	s.delivering = c.Frame
	p.deliver(frame, s.clock.Progress())
	s.delivering = av.Frame{}
	return nil
}

// await paces a source that would come too fast, and returns when the frame counts as having arrived.
func (p *playback) await(tag av.Tag) time.Time {
	if p.track.Live && !p.track.Bursty {
		return time.Unix(0, tag.Arrival)
	}
	if p.isPaced() {
		p.source.pacer.Wait(p.ctx, p.track.Live)
	}
	return time.Now()
}

func (p *playback) isPaced() bool {
	return (!p.track.Live || p.track.Bursty) && p.source.options.Pace && !p.source.options.Unpaced()
}
