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

// playback is one connection to a camera, or one lap of a file.
type playback struct {
	*Source
	*ear
	integrity
	deliver func(*tensor.Frame, float64)
	inspect func(*C.AVFrame, time.Duration) // if set, sees each frame and the time played
	take    func(*avFrame) error            // if set, takes over each frame in place of handle

	track     track
	decoder   *C.AVCodecContext
	load      load
	converter converter
	watchdog  *watchdog

	decoding    time.Duration // since OnDecode last heard
	pictures    int64         // decoded, and not dropped as damaged
	place       int64         // of the last packet, in a sequence
	first, next time.Duration // the first frame's time, and when the next is due
}

func (s *Source) play(ctx context.Context, p *playback) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.live || s.location.Kind == location.Web || s.location.Kind == location.Network {
		p.watchdog = &watchdog{options: &s.options, cancel: cancel, since: time.Now()}
	}
	err := p.run(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

func (p *playback) run(ctx context.Context) error {
	c, err := p.newConnection()
	if err != nil {
		return err
	}
	var in input
	if p.watchdog.guard(func() { in, p.track, err = c.open(ctx) }); err != nil {
		return err
	}
	defer func() {
		in.close()
		freeDecoder(p.decoder)
		p.track.free()
		p.converter.free()
	}()
	p.ear, p.integrity = c.ear, integrity{broken: p.track.live, startPTS: C.AV_NOPTS_VALUE}
	p.repeats.reconnect()
	if p.timeline.restart(); p.track.pictures != nil {
		p.options.Threads = 1 // so that a fault is known to be of the last file
	}
	if err := p.openDecoder(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		var coded *packet
		p.watchdog.guard(func() { coded, err = in.read() })
		if errors.As(err, &passingError{}) {
			p.fault(err)
			continue
		}
		if err != nil {
			// B-frames and decoder threads hold the last frames back.
			return cmp.Or(p.decode(ctx, nil), p.ending(err))
		}
		if p.live && p.track.playlist && p.repeats.isRepeat(coded) {
			coded.free()
			continue
		}
		p.watchdog.sawPacket()
		p.place = int64(coded.pts)
		before := p.pictures
		err = p.feed(ctx, coded)
		p.reportDecoding(in, int(p.pictures-before))
		if coded.free(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *playback) reportDecoding(in input, frames int) {
	waiting := 0
	if queue, isLive := in.(*backlog); isLive {
		waiting = len(queue.packets)
	}
	if p.options.OnDecode != nil {
		p.options.OnDecode(p.decoding, frames, waiting)
	}
	p.decoding = 0
}

func (p *playback) ending(readErr error) error {
	if !errors.Is(readErr, io.EOF) {
		if p.live || p.pictures == 0 {
			return readErr
		}
		p.fault(readErr)
	}
	switch {
	case p.live:
		return nil
	case p.pictures == 0:
		return errNoPicture
	case p.faults > 0:
		return failf(damaged, "the file is damaged or cut short: %d frames were read, with %d faults; the first: %v", p.pictures, p.faults, p.firstFault)
	default:
		return nil
	}
}

// handle takes over a decoded frame. It decides on the frame before it touches any pixel.
func (p *playback) handle(ctx context.Context, decoded *C.AVFrame) error {
	if p.take != nil {
		return p.take(decoded)
	}
	n := p.noteOf(decoded)
	isDamaged := p.isDamaged(decoded, n)
	if isDamaged && !p.keepsDamaged() {
		p.drop(1)
		freeFrame(decoded)
		return nil
	}
	defer p.watchdog.sawPicture()
	if p.track.pictures != nil && !p.live { // a bad file leaves a gap
		p.index = int64(decoded.pts)
	}
	index, arrival := p.index, time.Unix(0, n.arrival)
	pts, length := p.timeOf(decoded, arrival)
	p.index++
	p.pictures++
	elapsed := p.advance(pts, length)
	p.track.tagAspect(decoded)
	if p.inspect != nil {
		p.inspect(decoded, elapsed)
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
		p.pacer.wait(ctx, p.live)
	}
	if !p.live || p.track.bursty {
		arrival = time.Now()
	}
	frame.Index, frame.PTS, frame.Arrival, frame.Damaged = index, pts, arrival, isDamaged
	if n.cameraTime != 0 {
		frame.CameraTime = time.Unix(0, n.cameraTime)
	}
	progress := 0.0
	if p.track.duration > 0 {
		progress = min(max(float64(pts+length-p.first)/float64(p.track.duration), 0), 1)
	}
	p.deliver(frame, progress)
	return nil
}

func (p *playback) advance(pts, length time.Duration) (elapsed time.Duration) {
	if p.live {
		elapsed = p.timeline.advanceLive(pts, time.Now())
	} else {
		elapsed = p.timeline.advance(pts, length)
	}
	p.pacer.pass(elapsed, &p.track)
	p.weighLoad(elapsed)
	return elapsed
}

// timeOf returns when a frame is shown, and for how long.
func (p *playback) timeOf(frame *C.AVFrame, arrival time.Time) (pts, length time.Duration) {
	nanoseconds, period := p.track.nanoseconds, p.track.period()
	ticks, lengthTicks, stamped := timestamp(frame)
	length = cmp.Or(max(nanoseconds(lengthTicks), 0), time.Duration(period))
	switch {
	case stamped && !p.track.clockless:
		pts = nanoseconds(ticks)
	case p.live && !p.track.bursty && p.location.Kind != location.RTSP: // whose first frame FFmpeg leaves unstamped
		pts = time.Duration(arrival.UnixNano())
	case p.track.clockless:
		pts = time.Duration(math.Round(float64(p.pictures) * period))
	default:
		pts = p.next
	}
	if p.pictures == 0 {
		p.first = pts
	}
	p.next = pts + length
	return pts, length
}
