package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"
	"unsafe"
)

// integrity follows which frames can be trusted. After a loss, FFmpeg smears every frame up to the next keyframe without a word.
type integrity struct {
	serial    int64 // of the last packet that was sent
	flushedAt int64 // what that was at the last flush

	broken     bool  // the decoder lacks something that the next frames may refer to
	from, to   int64 // the packets among which the damage lies
	late       bool  // it began with the decoder falling behind
	recovering bool  // no clean picture has come since the last start
	reopen     bool  // the next start needs a new decoder

	// In an open GOP, frames that are shown before the keyframe refer to the GOP before it.
	leading  bool
	startPTS C.int64_t
	start    int64 // the serial of the last start

	beganWhole bool // the file's first frames refer to nothing that it lacks
	faults     int64
	firstFault error
}

// note goes through the decoder with a packet, and comes out with its frame.
type note struct {
	serial, arrival, cameraTime int64
	uptime                      time.Duration // at its arrival, which setting the wall clock does not move
	corrupt                     bool
}

var began = time.Now()

func attach(in *packet, n note) {
	if in.opaque_ref = C.av_buffer_alloc(C.size_t(unsafe.Sizeof(n))); in.opaque_ref != nil {
		*(*note)(unsafe.Pointer(in.opaque_ref.data)) = n
	}
}

func (i *integrity) noteOf(f *C.AVFrame) note {
	if f.opaque_ref == nil { // a few decoders drop it
		return note{serial: i.serial, arrival: time.Now().UnixNano(), uptime: time.Since(began)}
	}
	return *(*note)(unsafe.Pointer(f.opaque_ref.data))
}

// feed passes a packet on to the decoder, unless it is a camera's and could only make a damaged frame.
func (p *playback) feed(ctx context.Context, in *packet) error {
	if p.track.live {
		if admitted, err := p.admit(ctx, in); !admitted || err != nil {
			return err
		}
	} else if in.isCorrupt() || in.broken {
		p.harmedBy(in)
		if in.flags&C.AV_PKT_FLAG_KEY == 0 {
			in.flags |= C.AV_PKT_FLAG_CORRUPT
		}
		if in.zeroed || in.isCorrupt() && p.hasBegun() { // the B-frames that refer to it come out before it does
			p.breakAt(p.serial + 1)
		}
	}
	if p.serial == 0 {
		p.beganWhole = !p.track.live && isClosedStart(&p.track, in)
	}
	if p.serial == 0 && in.codec == C.AV_CODEC_ID_MPEG4 && !in.canStart() { // the other decoders wait for a keyframe
		p.breakAt(1)
	}
	if p.thins() {
		return p.skipOrSend(ctx, in)
	}
	return p.send(ctx, in)
}

func (p *playback) send(ctx context.Context, in *packet) error {
	p.serial, p.place = p.serial+1, int64(in.pts)
	attached := note{serial: p.serial, arrival: in.arrival.UnixNano(), uptime: in.arrival.Sub(began), corrupt: in.isCorrupt()}
	if !in.cameraTime.IsZero() {
		attached.cameraTime = in.cameraTime.UnixNano()
	}
	attach(in, attached)
	return p.decode(ctx, in.avPacket)
}

func (p *playback) keepsDamaged() bool {
	return !p.track.live || p.options.KeepDamaged && p.pictures > 0
}

func (p *playback) admit(ctx context.Context, in *packet) (admitted bool, err error) {
	if in.broken || in.isCorrupt() {
		if !p.broken && !p.keepsDamaged() { // what the decoder holds is clean, and would be stale by the next keyframe
			err = p.flush(ctx)
		}
		p.countGap(in.gap)
		p.breakAt(p.serial + 1)
	}
	if err == nil && (p.broken || p.reopen) && !in.isCorrupt() && in.canStart() {
		if err = p.flush(ctx); err == nil && p.reopen {
			err = p.openDecoder()
		}
		p.broken, p.late, p.reopen, p.recovering = false, false, false, true
		p.start, p.startPTS = p.serial+1, in.pts
	}
	const maxLeading = 16 // more are a clock that has stepped back
	p.leading = in.pts != C.AV_NOPTS_VALUE && in.pts < p.startPTS && p.serial-p.start < maxLeading && !in.canStart()
	if !p.leading && p.serial >= p.start {
		p.startPTS = C.AV_NOPTS_VALUE // which is below every time
	}
	admitted = !p.broken || p.keepsDamaged()
	if p.leading || !admitted {
		p.drop(1)
		in.flags |= C.AV_PKT_FLAG_DISCARD
	}
	return admitted, err
}

func (p *playback) countGap(g gap) {
	p.late = false
	p.drop(g.lost)
	p.late = g.late > 0
	p.drop(g.late)
}

func (p *playback) drop(frames int64) {
	if frames > 0 {
		p.index += frames
		p.options.OnDrop(frames, p.late)
	}
}

func (i *integrity) breakAt(serial int64) {
	if !i.broken || serial < i.from {
		i.from = serial
	}
	i.broken, i.to = true, max(serial, i.serial)
}

// spoil notes damage in one of the packets that the decoder is working on.
func (p *playback) spoil(cause error) {
	if pictures := p.track.pictures; pictures != nil {
		p.fault(fmt.Errorf("%s: %w", filepath.Base(pictures[p.place]), cause))
	} else {
		p.fault(cause)
	}
	if !p.leading && (p.track.live || p.hasBegun()) {
		p.breakAt(p.oldestAtWork())
	}
}

// conceal notes a frame that the decoder has patched up.
func (p *playback) conceal() {
	if p.beganWhole && !p.hasBegun() { // the first picture is still waiting behind its B-frames
		p.countFault(errIncomplete)
		p.breakAt(p.oldestAtWork())
		return
	}
	p.spoil(errIncomplete)
}

// isClosedStart reports whether a packet is a keyframe after which no frame is decoded from what came before it.
func isClosedStart(t *track, in *packet) bool {
	reader := newRoleReader(t)
	hasLeaders := in.codec == C.AV_CODEC_ID_H264 || in.codec == C.AV_CODEC_ID_HEVC // the other decoders leave theirs out
	return in.flags&C.AV_PKT_FLAG_KEY != 0 && (!hasLeaders || reader.read(in).resets)
}

// oldestAtWork returns the serial of the first packet that the decoder may not have finished.
func (p *playback) oldestAtWork() int64 {
	if p.decoder.active_thread_type&C.FF_THREAD_FRAME == 0 {
		return p.serial
	}
	return p.serial - int64(p.decoder.thread_count)
}

// hasBegun is false for what precedes a recording's first picture, which is no damage: many start between keyframes.
func (p *playback) hasBegun() bool { return p.pictures > 0 || p.track.pictures != nil }

func (p *playback) fault(cause error) {
	if p.hasBegun() {
		p.countFault(cause)
	}
}

func (i *integrity) countFault(cause error) {
	i.faults++
	i.firstFault = cmp.Or(i.firstFault, cause)
}

// harmedBy counts a file's bad packet. Zeros are damage even before the first picture.
func (p *playback) harmedBy(in *packet) {
	if in.zeroed || p.hasBegun() {
		p.countFault(in.harm())
	}
}

// isDamaged judges a frame as it comes out.
func (p *playback) isDamaged(f *C.AVFrame, n note) bool {
	// FFmpeg flags as corrupt the frames of an intra refresh that is not complete. Those heal by themselves.
	unrecovered, isKey := f.flags&C.AV_FRAME_FLAG_CORRUPT != 0, f.flags&C.AV_FRAME_FLAG_KEY != 0
	switch {
	case n.corrupt || f.decode_error_flags != 0 && (!unrecovered || !p.recovering):
		p.breakAt(n.serial)
		p.from = 0 // every frame that is still to come may refer to it
		if !n.corrupt || !p.hasBegun() {
			p.countFault(fmt.Errorf("frame %d has errors", p.index))
		}
	case !p.track.live && isKey && n.serial > p.to:
		p.broken = false
	}
	isDamaged := unrecovered || p.broken && n.serial >= p.from
	p.recovering = p.recovering && isDamaged
	return isDamaged
}
