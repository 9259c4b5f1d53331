package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"context"
	"slices"
)

// Packets are held back only so far, to see whether any frame needs them.
const (
	maxHeldPackets = 1024
	maxHeldBytes   = 32 << 20
)

// thinner stands between the input and the gate, and finds the packets that need no decoding.
type thinner struct {
	reader    *codingReader
	held      []*packet
	heldBytes int
	lineup    lineup
	reordered int // the most frames that one has been seen to overtake

	rhythm rhythm
	keyframes
	future    lineup // the memory of markDue
	misjudged bool   // a frame has come out with another time than its packet's
	cut       bool   // a frame that others refer to has been left out since the last start
	resumedAt *[2]int
}

func (t *thinner) freeHeld() {
	for _, in := range t.held {
		in.free()
	}
	t.reader.free()
}

func (p *playback) thins() bool { return p.options.Due != nil || p.options.KeyframesOnly }

// offer takes a packet over.
func (p *playback) offer(ctx context.Context, in *packet) error {
	if in.codec != p.track.codec.codec_id {
		if err := p.changeCodec(ctx, in.codec); err != nil {
			in.free()
			return err
		}
	}
	if !p.thins() {
		defer in.free()
		return p.feed(ctx, in)
	}
	if p.reader == nil {
		p.reader = newCodingReader(&p.track, p.ear)
	}
	in.coding = p.reader.read(in)
	p.rhythm.note(in)
	p.held, p.heldBytes = append(p.held, in), p.heldBytes+int(in.size)
	if !p.broken && p.pictures > 0 && !p.interrupted { // or a long GOP would seem to give no picture
		p.watchdog.sawPicture()
	}
	return p.release(ctx, false)
}

func (p *playback) changeCodec(ctx context.Context, codec C.enum_AVCodecID) error {
	if err := p.release(ctx, true); err != nil {
		return err
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	p.reader.free()
	p.thinner, p.broken = thinner{}, p.broken || p.track.live
	p.track.setCodec(codec)
	return p.openDecoder()
}

// release passes on the held packets whose fate is clear, which is all of them once the input has ended.
func (p *playback) release(ctx context.Context, ended bool) (err error) {
	choose, feed := p.choose, p.feed
	if p.options.KeyframesOnly {
		choose, feed = p.chooseKeyframes, p.feedKeyframe
	}
	for len(p.held) > 0 && err == nil {
		count := choose(ended)
		if count == 0 {
			break
		}
		for _, in := range p.held[:count] {
			if err == nil {
				err = feed(ctx, in)
			}
			if err == nil {
				p.passSettled()
			}
			p.heldBytes -= int(in.size)
			in.free()
		}
		p.held = slices.Delete(p.held, 0, count)
	}
	return err
}

// choose marks the first held packets that can be left out, and returns how many can go on now.
func (p *playback) choose(ended bool) int {
	if p.pictures == 0 || p.broken || p.recovering || p.misjudged || p.held[0].odd {
		return 1
	}
	end, seen, isWhole := p.heldGOP(ended)
	isFull := len(p.held) >= maxHeldPackets || p.heldBytes >= maxHeldBytes
	looksAhead := p.track.stored && !p.reader.isPictures
	if looksAhead && !isWhole && !isFull {
		return 0
	}
	newest, isRegular := p.markDue(p.held[:seen])
	if !isRegular {
		return end
	}
	needed := 0 // those from here on are needed by no frame that is due
	for i, in := range p.held[:seen] {
		if in.due && i != end {
			needed = min(i+1, end)
		}
	}
	count := end
	switch awaited := slices.IndexFunc(p.lineup, func(t turn) bool { return t.isInDecoder() && t.due }); {
	case awaited >= 0 && !p.track.stored: // only the frames that are shown after it push it out
		first := p.held[0]
		first.skip = first.disposable && !first.due && p.decoder.thread_count == 1 && comparePlaces(first.place, p.lineup[awaited].place) < 0
		return 1
	case isWhole:
	case looksAhead: // the order of the last ones is still open
		count, needed = (end+1)/2, end
	case isFull || p.reader.isPictures || p.expectsDue(newest):
		needed = end
	default:
		count = needed
	}
	for i, in := range p.held[:count] {
		in.skip = !in.due && (in.disposable || i >= needed)
	}
	return count
}

// heldGOP returns where the first GOP among the held packets ends, and where those end that may refer to it.
func (p *playback) heldGOP(ended bool) (end, seen int, isWhole bool) {
	end = 1 + slices.IndexFunc(p.held[1:], func(in *packet) bool { return in.starts })
	if end == 0 {
		return len(p.held), len(p.held), ended
	}
	seen = end + 1 + len(leadersOf(p.held[end:]))
	return end, seen, ended || seen < len(p.held) || p.held[end].resets || !p.track.stored && p.decoder.has_b_frames == 0
}

// leadersOf returns the packets that follow a keyframe and are shown before it.
func leadersOf(packets []*packet) []*packet {
	count := 1
	for count < len(packets) && comparePlaces(packets[count].place, packets[0].place) < 0 {
		count++
	}
	return packets[1:count]
}

// skipOrSend is the last step before the decoder.
func (p *playback) skipOrSend(ctx context.Context, in *packet) error {
	if in.skip {
		p.cut = p.cut || !in.disposable
		p.lineUp(in, false)
		if p.cut && len(p.lineup) >= maxLineup/2 && p.lineup[0].isInDecoder() { // nothing is coming that would push it out
			if err := p.pushOut(ctx); err != nil {
				return err
			}
		}
		return p.leaveOut(ctx, in)
	}
	if p.cut && in.canStart() {
		if !in.resets || in.codec == C.AV_CODEC_ID_HEVC { // whose keyframes may discard what is still to be shown
			if err := p.pushOut(ctx); err != nil {
				return err
			}
		}
		p.cut, p.start, p.resumedAt = false, p.serial+1, new(in.place)
	}
	if p.resumedAt != nil && comparePlaces(in.place, *p.resumedAt) < 0 && in.place[0] == p.resumedAt[0] {
		return p.sendOrphan(ctx, in)
	}
	if in.isShown() {
		t := p.turnOf(in)
		t.serial++
		p.lineup.add(t)
	}
	return p.send(ctx, in)
}

// sendOrphan is for a frame of an open GOP that refers to frames that were left out. H.264 counts it even so.
func (p *playback) sendOrphan(ctx context.Context, in *packet) error {
	if p.lineUp(in, false); in.disposable || in.codec != C.AV_CODEC_ID_H264 {
		return p.leaveOut(ctx, in)
	}
	in.flags |= C.AV_PKT_FLAG_DISCARD
	return p.send(ctx, in)
}
