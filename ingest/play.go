package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

// playback is one connection to a camera, or one lap of a file.
type playback struct {
	*Source
	*ear
	integrity
	thinner
	clock
	deliver func(*tensor.Frame, float64)
	inspect func(*C.AVFrame, time.Duration) // if set, sees each frame and the time played
	take    func(*avFrame) error            // if set, takes over each frame in place of handle

	track     track
	decoder   *C.AVCodecContext
	load      load
	converter converter
	watchdog  *watchdog

	decoding time.Duration // since OnDecode last heard
	decoded  int           // frames since then
	place    int64         // of the last packet, in a sequence
}

func (s *Source) play(ctx context.Context, p *playback) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.live || s.location.Kind == location.Web || s.location.Kind == location.Network {
		p.watchdog = &watchdog{options: &s.options, cancel: cancel, since: s.options.clock.now()}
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
		p.freeHeld()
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
			return cmp.Or(p.finish(ctx, in), p.ending(err))
		}
		if p.live && p.track.playlist && p.repeats.isRepeat(coded) {
			coded.free()
			continue
		}
		p.watchdog.sawPacket()
		err = p.offer(ctx, coded)
		if p.reportDecoding(in); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// finish takes out the last frames, which B-frames, decoder threads and the thinner hold back.
func (p *playback) finish(ctx context.Context, in input) error {
	defer p.reportDecoding(in)
	if err := p.release(ctx, true); err != nil {
		return err
	}
	return p.flush(ctx)
}

func (p *playback) reportDecoding(in input) {
	waiting := 0
	if queue, isLive := in.(*backlog); isLive {
		waiting = len(queue.packets)
	}
	if p.options.OnDecode != nil {
		p.options.OnDecode(p.decoding, p.decoded, waiting)
	}
	p.decoding, p.decoded = 0, 0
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
	stamp := p.stampOf(decoded, n)
	isDamaged := p.isDamaged(decoded, n)
	if isDamaged && !p.keepsDamaged() {
		p.drop(1)
		freeFrame(decoded)
		return nil
	}
	defer p.watchdog.sawPicture()
	index, pts, elapsed := p.count(stamp)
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
	arrival := time.Unix(0, n.arrival)
	if !p.live || p.track.bursty {
		arrival = time.Now()
	}
	frame.Index, frame.PTS, frame.Arrival, frame.Damaged = index, pts, arrival, isDamaged
	if n.cameraTime != 0 {
		frame.CameraTime = time.Unix(0, n.cameraTime)
	}
	progress := 0.0
	if p.track.duration > 0 {
		progress = min(max(float64(p.next-p.first)/float64(p.track.duration), 0), 1)
	}
	p.delivering = delivery{decoded, p.ear}
	p.deliver(frame, progress)
	p.delivering = delivery{}
	return nil
}

// count gives the next frame its index and its time, whether it has been decoded or not.
func (p *playback) count(s stamp) (index int64, pts, elapsed time.Duration) {
	if p.track.pictures != nil && !p.live { // a bad file leaves a gap
		p.index = s.ticks
	}
	p.index++
	pts, length := p.tick(p, s)
	elapsed = p.timeline.step(pts, length, began.Add(s.uptime), p.live)
	p.pacer.pass(elapsed, &p.track)
	p.weighLoad(elapsed)
	return p.index - 1, pts, elapsed
}

// stampOf first counts the frames that were left out before this one.
func (p *playback) stampOf(decoded *C.AVFrame, n note) stamp {
	s := stamp{int64(decoded.best_effort_timestamp), int64(decoded.duration), n.arrival, n.uptime}
	own, isLinedUp := p.passUpTo(n.serial)
	if isLinedUp && p.options.KeyframesOnly { // the decoder's guess needs the frames around it
		return own.stamp
	}
	p.misjudged = p.misjudged || isLinedUp && own.isStamped() && own.ticks != s.ticks && !p.track.clockless
	return s
}
