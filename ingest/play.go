package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

// input is an open source of video packets.
type input interface {
	// read fills packet, or returns io.EOF. It also says how many frames were lost just before.
	read(packet *C.AVPacket) (lost int64, err error)
	close()
}

// track describes the video of an input.
type track struct {
	codec     *C.AVCodecParameters
	timeBase  C.AVRational
	frameRate float64       // 0 if unknown
	duration  time.Duration // 0 if unknown
	live      bool
	clockless bool // its timestamps are made up
	bursty    bool // live, but it comes a segment at a time
}

// damageError ends a file of which some frames were delivered and some could not be trusted.
type damageError struct {
	frames, faults int64
	first          error
}

func (e *damageError) Error() string {
	return fmt.Sprintf("the file is damaged or cut short: %d frames were read, with %d faults; the first: %v", e.frames, e.faults, e.first)
}

// playback is one connection to a camera, or one lap of a file.
type playback struct {
	*Source
	track     track
	deliver   func(*tensor.Frame, float64)
	decoder   *C.AVCodecContext
	converter converter
	watchdog  *time.Timer // nil for a local source

	first, next time.Duration // the first frame's time, and when the next is due
	damage      damageError
}

func (s *Source) play(ctx context.Context, deliver func(*tensor.Frame, float64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &playback{Source: s, deliver: deliver}
	defer p.converter.free()
	if s.location.Kind != location.File && s.location.Kind != location.Generated {
		p.watchdog = time.AfterFunc(startupFactor*s.options.StallTimeout, func() { cancel(ErrStalled) })
		defer p.watchdog.Stop()
	}
	err := p.run(ctx)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrStalled) && p.damage.frames == 0:
		return fmt.Errorf("%w within %s of connecting", ErrStalled, startupFactor*s.options.StallTimeout)
	case errors.Is(cause, ErrStalled):
		return fmt.Errorf("%w for %s", ErrStalled, s.options.StallTimeout)
	default:
		return cmp.Or(cause, err)
	}
}

func (p *playback) run(ctx context.Context) error {
	open := openFFmpeg
	if p.location.Kind == location.RTSP {
		open = openRTSP
	}
	in, track, err := open(ctx, p.location, &p.options)
	if err != nil {
		return err
	}
	defer in.close()
	p.track, p.live = track, track.live
	p.timeline.restart()
	if err := p.openDecoder(); err != nil {
		return err
	}
	defer p.closeDecoder()

	packet := C.av_packet_alloc()
	defer C.av_packet_free(&packet)
	for ctx.Err() == nil {
		lost, readErr := in.read(packet)
		if readErr != nil {
			// B-frames and decoder threads hold the last frames back.
			return cmp.Or(p.decode(ctx, nil), p.ending(readErr))
		}
		if lost > 0 {
			p.index += lost
			p.options.OnDamage(lost)
		}
		if packet.flags&C.AV_PKT_FLAG_CORRUPT != 0 {
			p.fault(errors.New("a packet is incomplete"))
		}
		err := p.decode(ctx, packet)
		C.av_packet_unref(packet)
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *playback) fault(err error) {
	// A recording often starts between keyframes, and what precedes its first picture is no damage.
	if p.damage.frames > 0 {
		p.damage.faults++
		p.damage.first = cmp.Or(p.damage.first, err)
	}
}

func (p *playback) ending(readErr error) error {
	if !errors.Is(readErr, io.EOF) {
		if p.live || p.damage.frames == 0 {
			return readErr
		}
		p.fault(readErr)
	}
	switch {
	case p.damage.frames == 0:
		return errors.New("it holds no picture that can be decoded")
	case p.damage.faults > 0 && !p.live:
		return &p.damage
	default:
		return nil
	}
}

// handle takes over a decoded frame. It decides on the frame before it touches any pixel.
func (p *playback) handle(ctx context.Context, decoded *C.AVFrame, arrival time.Time) error {
	if p.watchdog != nil { // waiting for the consumer is no stall
		p.watchdog.Stop()
		defer p.watchdog.Reset(p.options.StallTimeout)
	}
	index := p.index
	pts, length := p.timeOf(decoded, arrival)
	p.index++
	p.damage.frames++
	elapsed := p.timeline.advance(pts, length)
	p.pacer.pass(elapsed, p.track.frameRate)
	if isDamaged(decoded) {
		p.fault(fmt.Errorf("frame %d has errors", index))
		if p.live {
			p.options.OnDamage(1)
			freeFrame(decoded)
			return nil
		}
	}
	if !p.options.Wanted(index, elapsed) {
		freeFrame(decoded)
		return nil
	}
	frame, err := p.converter.frame(decoded)
	if err != nil {
		freeFrame(decoded)
		return fmt.Errorf("frame %d: %w", index, err)
	}
	if p.options.Pace && (!p.live || p.track.bursty) {
		p.pacer.wait(ctx)
		arrival = time.Now()
	}
	frame.Index, frame.PTS, frame.Arrival = index, pts, arrival
	progress := 0.0
	if p.track.duration > 0 {
		progress = min(max(float64(pts+length-p.first)/float64(p.track.duration), 0), 1)
	}
	p.deliver(frame, progress)
	return nil
}

// timeOf returns when a frame is shown, and for how long.
func (p *playback) timeOf(frame *C.AVFrame, arrival time.Time) (pts, length time.Duration) {
	nanoseconds := func(ticks int64) time.Duration {
		return time.Duration(C.av_rescale_q(C.int64_t(ticks), p.track.timeBase, C.AVRational{1, C.int(time.Second)}))
	}
	const usualRate = 25 // what FFmpeg assumes
	period := float64(time.Second) / cmp.Or(p.track.frameRate, usualRate)
	ticks, lengthTicks, stamped := timestamp(frame)
	length = cmp.Or(max(nanoseconds(lengthTicks), 0), time.Duration(period))
	switch {
	case stamped && !p.track.clockless:
		pts = nanoseconds(ticks)
	case p.live:
		pts = time.Duration(arrival.UnixNano())
	case p.track.clockless:
		pts = time.Duration(math.Round(float64(p.damage.frames) * period))
	default:
		pts = p.next
	}
	if p.damage.frames == 0 {
		p.first = pts
	}
	p.next = pts + length
	return pts, length
}
