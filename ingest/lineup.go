package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"context"
	"slices"
	"time"
)

const (
	maxReordered = 16 // frames that may be decoded before one and shown after it
	maxLineup    = 4096
)

// turn is a frame's place in the lineup.
type turn struct {
	place [2]int
	stamp
	serial  int64 // of its packet, or of the last one that was sent before it
	skipped bool
	between bool // it is left out for being no keyframe
	due     bool // it may be wanted
}

// lineup has the frames that are in the decoder and those that were left out, in display order.
// So each is counted and timed just as if all had been decoded.
type lineup []turn

func comparePlaces(a, b [2]int) int { return slices.Compare(a[:], b[:]) }

// add returns how many frames came before this one and are shown after it.
func (l *lineup) add(t turn) (overtaken int) {
	at := len(*l)
	for at > 0 && comparePlaces((*l)[at-1].place, t.place) > 0 {
		at--
	}
	*l = slices.Insert(*l, at, t)
	return len(*l) - 1 - at
}

func (t *turn) isInDecoder() bool { return !t.skipped }

// turnOf gives a packet the time that the decoder would give its frame, if the packet alone tells that.
func (p *playback) turnOf(in *packet) turn {
	t := turn{place: in.place, stamp: stamp{int64(in.pts), int64(in.duration), in.arrival.UnixNano(), in.arrival.Sub(began)}, serial: p.serial, due: in.due}
	if !t.isStamped() && p.track.codec.video_delay == 0 {
		t.ticks = int64(in.dts)
	}
	return t
}

// lineUp puts a frame that is left out in its place.
func (p *playback) lineUp(in *packet, between bool) {
	if in.isShown() {
		t := p.turnOf(in)
		t.skipped, t.between = true, between
		p.reordered = min(max(p.reordered, p.lineup.add(t)), maxReordered)
	}
}

// leaveOut keeps a packet from the decoder, or only its picture if later ones may need the rest.
func (p *playback) leaveOut(ctx context.Context, in *packet) error {
	if !in.informs {
		return nil
	}
	p.serial++
	in.flags |= C.AV_PKT_FLAG_DISCARD
	p.decoder.skip_frame = C.AVDISCARD_ALL
	_, _ = p.call(func() C.int { return C.avcodec_send_packet(p.decoder, in.avPacket) }) // a frame that needs it will fail
	p.decoder.skip_frame = C.AVDISCARD_DEFAULT
	return p.receive(ctx)
}

// passSettled counts the frames that were left out and that no other can come before any more.
func (p *playback) passSettled() {
	unsettled, count := maxReordered, 0
	if !p.track.stored {
		unsettled = max(p.reordered, int(p.decoder.has_b_frames))
	}
	for count < len(p.lineup)-unsettled && (p.lineup[count].skipped || len(p.lineup)-count > maxLineup) {
		count++
	}
	p.passFirst(count)
}

// passUpTo is told of a frame that has come out of the decoder, and returns its turn.
func (p *playback) passUpTo(serial int64) (own turn, found bool) {
	at := slices.IndexFunc(p.lineup, func(t turn) bool { return t.isInDecoder() && t.serial == serial })
	if at < 0 {
		return own, false
	}
	own = p.lineup[at]
	p.passFirst(at + 1)
	return own, true
}

func (p *playback) passAll() { p.passFirst(len(p.lineup)) }

// passFirst forgets those among them that went to the decoder.
func (p *playback) passFirst(count int) {
	for _, t := range p.lineup[:count] {
		switch {
		case t.isInDecoder():
		case !p.options.KeyframesOnly && p.broken && t.serial >= p.from && !p.keepsDamaged():
			p.drop(1)
		default:
			index, _, _ := p.count(t.stamp)
			p.options.OnSkip(index, t.between)
		}
	}
	p.lineup = slices.Delete(p.lineup, 0, count)
}

// forecast runs a copy of the playback's clock.
type forecast struct {
	*playback
	clock
	timeline timeline
}

func (p *playback) forecast() forecast { return forecast{p, p.clock, p.timeline} }

// next returns the time played at the next frame, and whether the source's own clock has led there.
func (f *forecast) next(s stamp) (elapsed time.Duration, isSteady bool) {
	pts, length := f.tick(f.playback, s)
	isSteady = pts > f.timeline.last
	return f.timeline.step(pts, length, began.Add(s.uptime), f.live), isSteady
}
