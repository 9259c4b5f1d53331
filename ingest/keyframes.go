package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

const (
	// maxRefreshes with no keyframe between them show that a camera sends none.
	maxRefreshes = 3
	// keyframePatience times StartTimeout is longer than any GOP.
	keyframePatience = 10
)

var errIntraRefresh = failf(unsupported, "it has intra refresh in place of keyframes, so keyframes_only finds none; turn one of them off")

// keyframes is the state of a playback that decodes nothing else.
type keyframes struct {
	begun       bool // a keyframe has come
	interrupted bool // something has been lost since the last
	lastCame    time.Time
	offered     time.Duration // the time played at the last that was decoded
	hasOffered  bool
	refreshes   int
	leaders     []*packet // of the keyframe that is next
}

// chooseKeyframes holds a keyframe back only until it is known how many frames are shown before it.
func (p *playback) chooseKeyframes(ended bool) int {
	first := p.held[0]
	if first.isKeyframe && first.opensFrame && len(p.held) == 1 && !ended {
		return 0
	}
	if first.isKeyframe && first.opensFrame && len(p.held) > 1 && p.held[1].completes && !p.held[1].broken {
		first.join(p.held[1])
		p.held, first.opensFrame = slices.Delete(p.held, 1, 2), false
	}
	if p.leaders = nil; !first.isKeyframe || first.resets {
		return 1
	}
	p.leaders = leadersOf(p.held)
	if ended || 1+len(p.leaders) < len(p.held) || len(p.leaders) >= 2*maxReordered || !p.track.stored && !p.missesLeaders(first) {
		return 1 + len(p.leaders)
	}
	return 0
}

// missesLeaders reports whether a camera's clock leaves room for more frames before a keyframe.
func (p *playback) missesLeaders(keyframe *packet) bool {
	if !p.begun || p.reordered == 0 && p.decoder.has_b_frames == 0 {
		return false
	}
	times := []time.Duration{p.timeline.last}
	for _, t := range p.lineup {
		times = append(times, p.track.nanoseconds(t.ticks))
	}
	for _, in := range p.held {
		times = append(times, p.track.nanoseconds(int64(in.pts)))
	}
	slices.Sort(times)
	shortest, longest := time.Duration(math.MaxInt64), time.Duration(0)
	for i := 1; i < len(times); i++ {
		shortest, longest = min(shortest, times[i]-times[i-1]), max(longest, times[i]-times[i-1])
	}
	if p.rhythm.step > 0 {
		shortest = min(shortest, p.track.nanoseconds(p.rhythm.step))
	}
	return keyframe.pts == C.AV_NOPTS_VALUE || longest > shortest*3/2
}

// feedKeyframe takes the place of the gate, since damage cannot spread from one keyframe to the next.
func (p *playback) feedKeyframe(ctx context.Context, in *packet) error {
	if in.broken || in.isCorrupt() {
		if p.interrupted = p.track.live; p.track.live {
			p.passAll()
			p.countGap(in.gap)
			p.late = false
		} else {
			p.harmedBy(in)
		}
	}
	if in.isKeyframe && (!in.isCorrupt() || p.keepsDamaged()) {
		return p.takeKeyframe(ctx, in)
	}
	if p.countBetween(in); in.isCorrupt() {
		return nil
	}
	return cmp.Or(p.leaveOut(ctx, in), p.missKeyframes(in))
}

// countBetween leaves out of a file's count what precedes its first keyframe, as decoding does.
func (p *playback) countBetween(in *packet) {
	if p.track.live && in.isShown() && (!p.begun || in.isCorrupt()) {
		p.drop(1)
	} else if p.begun {
		p.lineUp(in, true)
	}
	in.flags |= C.AV_PKT_FLAG_DISCARD
}

// missKeyframes fails a camera that has none. A file goes on, since it may have one further on.
func (p *playback) missKeyframes(in *packet) error {
	p.refreshes += bit(in.recovers)
	switch patience := keyframePatience * p.options.StartTimeout; {
	case p.track.live && p.refreshes >= maxRefreshes:
		return errIntraRefresh
	case p.track.live && p.begun && in.arrival.Sub(p.lastCame) > patience:
		return failf(unsupported, "it has sent no keyframe for %s, and keyframes_only needs them; turn off its intra refresh, or shorten its keyframe interval", patience)
	case in.recovers && p.refreshes == maxRefreshes && !p.hasWarned:
		p.hasWarned = true
		p.options.Log.Warn("few frames will come", "cause", errIntraRefresh)
	}
	return nil
}

func (p *playback) takeKeyframe(ctx context.Context, in *packet) error {
	for _, leader := range p.leaders {
		p.countBetween(leader)
	}
	p.passAll()
	own := p.turnOf(in)
	if !own.isStamped() && in.dts != C.AV_NOPTS_VALUE { // as in AVI, it takes the time of the packet that would push it out
		later := float64(len(p.leaders)+int(p.track.codec.video_delay)) * p.track.period()
		own.ticks = int64(in.dts) + int64(math.Round(later/float64(time.Second)/ratio(p.track.timeBase)))
	}
	p.begun, p.lastCame, p.refreshes, p.broken = true, in.arrival, 0, false
	ahead := p.forecast()
	elapsed, _ := ahead.next(own.stamp)
	if !in.isShown() || p.hasOffered && !p.interrupted && p.options.Due != nil && !p.options.Due(p.offered, elapsed) {
		if own.skipped = true; in.isShown() {
			p.lineup.add(own)
		}
		p.passAll()
		return p.leaveOut(ctx, in)
	}
	before := p.pictures
	err := p.decodeAlone(ctx, in, own)
	if p.interrupted = p.track.live && (p.pictures == before || p.broken); p.pictures > before {
		p.offered, p.hasOffered = elapsed, true
	}
	return err
}

// decodeAlone has a keyframe's picture out before it returns. It spares H.264 the flush where it can, since that makes
// FFmpeg set up the decoder anew, on a GPU too.
func (p *playback) decodeAlone(ctx context.Context, in *packet, own turn) error {
	if !in.resets && p.serial > p.flushedAt {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	own.serial = p.serial + 1
	p.start, p.recovering = own.serial, true
	p.lineup.add(own)
	err := p.send(ctx, in)
	if err == nil && len(p.lineup) > 0 && in.resets && in.codec == C.AV_CODEC_ID_H264 {
		end := endOfSequence(p.reader.lengthBytes)
		defer end.free()
		err = p.decode(ctx, end.avPacket)
	}
	if err == nil && len(p.lineup) > 0 {
		err = p.flush(ctx)
	}
	return err
}

// endOfSequence makes FFmpeg's H.264 decoder give up a frame that it holds back.
func endOfSequence(lengthBytes int) *packet {
	const kind = 10
	data := []byte{0, 0, 0, 1, kind} // which is a start code, or else ends with a length
	if lengthBytes > 0 {
		data = data[4-lengthBytes:]
	}
	return (&accessUnit{data: data}).packet(C.AV_CODEC_ID_H264)
}
