package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/filter"
	"github.com/streamd-io/streamd/ingest/skip"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

// maxGOPFactor times StartTimeout is longer than any GOP.
const maxGOPFactor = 10

// playback is one connection to a camera, or one lap of a file. Packets go from its input through the skipper and
// the gate to the decoder, whose frames come back to handle.
type playback struct {
	source  *Source
	deliver func(*tensor.Frame, float64)
	inspect func(av.Frame, av.Tag) // if set, sees each frame once it is counted, and none is delivered

	ctx      context.Context
	watchdog *watchdog
	input    demux.Input
	track    *av.Track
	skipper  *skip.FrameSkipper
	gate     *decode.Gate
	decoder  *decode.Decoder
	filters  filter.Chain
	window   window

	keyframes    *keyframeFinder
	framesBefore int64 // the keyframe that it has jumped to
}

func (p *playback) run(ctx context.Context) error {
	s := p.source
	var cancel context.CancelCauseFunc
	p.ctx, cancel = context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.live || s.input.Kind == location.Web || s.input.Kind == location.Network {
		p.watchdog = &watchdog{options: &s.options, cancel: cancel, since: s.options.Clock.Now()}
		s.options.Pulse.connect(s.options.StallTimeout)
		defer p.watchdog.rest()
	}
	connection, err := s.withLogin()
	if err == nil {
		p.watchdog.guard(func() { p.input, p.track, err = s.connect(p.ctx, connection) })
	}
	if err != nil {
		return cmp.Or(context.Cause(p.ctx), err)
	}
	p.allowForPolling()
	s.options.Pulse.open(p.track, s.options.StallTimeout)
	p.assemble(ctx, connection.Log)
	defer p.close()
	if err := cmp.Or(p.filters.Check(p.track), p.decoder.Open()); err != nil {
		return cmp.Or(context.Cause(p.ctx), err)
	}
	readErr, err := p.pump()
	p.watchdog.rest()
	p.wakeAtStall(ctx)
	if err == nil {
		err = cmp.Or(p.finish(), p.ending(readErr))
	} else if p.track.Live {
		cancel(err) // so that handle counts what the decoder still holds
		_ = p.finish()
	}
	return cmp.Or(context.Cause(p.ctx), err)
}

func (p *playback) assemble(caller context.Context, log av.LogCapture) {
	s, o, t := p.source, &p.source.options, p.track
	s.repeats.Reconnect()
	s.clock.Restart(t, t.Live && !t.Bursty && s.input.Kind != location.RTSP) // FFmpeg leaves RTSP's first frame unstamped
	p.decoder = &decode.Decoder{Track: t, Log: log, NVDEC: o.NVDEC, Threads: o.Threads, OnFrame: p.handle}
	switch {
	case s.needsThreads:
		p.decoder.Threads = runtime.GOMAXPROCS(0)
	case t.Live, o.KeyframesOnly, t.Pictures != nil:
		p.decoder.Threads = 1 // each would hold a frame back, and hide which file a fault is of
		p.decoder.MayAddThreads = t.Live && !o.KeyframesOnly
	}
	p.gate = decode.NewGate(p.decoder, &s.clock, o.KeepDamaged, func(frames int64, late bool) {
		s.index += frames
		if !late {
			s.tally.add(frames, true)
		}
		if caller.Err() == nil { // what the decoder holds at a stop comes after the end, and is not damaged
			o.OnDrop(frames, late)
		}
	})
	p.skipper = p.newSkipper()
	p.filters = filter.Chain{Options: o.Picture, Log: log}
	if o.OnKeyframe != nil {
		p.keyframes = newKeyframeFinder(p.input, t)
	}
}

func (p *playback) newSkipper() *skip.FrameSkipper {
	s, o := p.source, &p.source.options
	due := o.Due
	if o.Picture.Deinterlace && !o.KeyframesOnly { // only decoding tells which frames need their neighbours
		due = nil
	}
	var watcher skip.Watcher
	if o.Sleep != nil && !o.KeyframesOnly {
		watcher = sleepWatcher{p, o.Sleep}
	}
	return skip.New(p.gate, &s.clock, skip.Options{
		Due: due, KeyframesOnly: o.KeyframesOnly, MaxGOP: maxGOPFactor * o.StartTimeout, Watcher: watcher,
		OnSkip: func(stamp clock.Stamp, between bool) {
			s.tally.add(1, false)
			if between && watcher != nil {
				p.skipStill(stamp)
			} else {
				o.OnSkip(p.count(stamp), between)
			}
		},
		OnSound: p.watchdog.sawPicture, // or a long GOP would seem to give no picture
		OnFewKeyframes: func(cause error) {
			if !s.hasWarned {
				s.hasWarned = true
				o.Log.Warn("few frames will come", "cause", cause)
			}
		},
	})
}

func (p *playback) close() {
	p.input.Close()
	p.closeWindow()
	p.skipper.Close()
	p.decoder.Close()
	p.track.Free()
	p.filters.Free()
}

// pump offers packets until the input ends with readErr, or else until something fails or stops it.
func (p *playback) pump() (readErr, err error) {
	if from := p.source.options.From; from != nil {
		packet, err := p.jump(*from)
		if err == nil {
			err = p.offer(packet)
		}
		if err != nil {
			return nil, err
		}
	}
	for p.ctx.Err() == nil {
		var packet *av.Packet
		p.watchdog.guard(func() { packet, readErr = p.input.Read() })
		switch _, isPassing := errors.AsType[demux.FrameError](readErr); {
		case isPassing:
			p.gate.Fault(readErr)
		case readErr != nil:
			return readErr, nil
		case p.track.Live && p.track.Playlist && p.source.repeats.IsRepeat(packet):
			packet.Free()
		default:
			if err := p.offer(packet); err != nil {
				return nil, err
			}
		}
	}
	return nil, p.ctx.Err()
}

func (p *playback) offer(packet *av.Packet) error {
	defer p.reportDecoding()
	p.watchdog.sawPacket()
	p.source.tally.addPacket(packet)
	p.keyframes.seePacket(packet)
	if packet.Codec != p.track.Codec {
		if err := p.changeCodec(packet.Codec); err != nil {
			packet.Free()
			return err
		}
	}
	err := p.skipper.Offer(packet)
	if err == nil && p.hasLostNext() && p.ctx.Err() == nil { // a held frame would be stale by the next keyframe
		err = p.releaseHeld(av.Frame{})
	}
	return err
}

func (p *playback) changeCodec(codec string) error {
	if err := p.skipper.Finish(); err != nil {
		return err
	}
	if err := p.gate.ChangeCodec(codec); err != nil {
		return err
	}
	p.skipper.Close()
	p.skipper = p.newSkipper()
	return nil
}

func (p *playback) finish() error {
	defer p.reportDecoding()
	if p.ctx.Err() != nil {
		p.skipper.Abandon()
	}
	if err := p.skipper.Finish(); err != nil || p.ctx.Err() != nil {
		return err
	}
	return p.releaseHeld(av.Frame{})
}

func (p *playback) reportDecoding() {
	waiting := 0
	if queue, isLive := p.input.(*demux.Backlog); isLive {
		waiting = queue.Len()
	}
	if report := p.source.options.OnDecode; report != nil {
		report(p.decoder.Took, p.decoder.Frames, waiting)
	}
	p.decoder.Took, p.decoder.Frames = 0, 0
}

func (p *playback) ending(readErr error) error {
	frames := p.framesBefore + p.source.clock.Frames
	if !errors.Is(readErr, io.EOF) {
		if p.track.Live || frames == 0 || Reason(readErr) == failure.Stalled {
			return readErr
		}
		p.gate.Fault(readErr)
	}
	switch {
	case p.track.Live:
		return nil
	case frames == 0:
		return failure.ErrNoPicture
	case p.gate.Faults > 0:
		const message = "the file is damaged or cut short: %d frames were read, with %d faults; the first: %v"
		return failure.New(failure.Damaged, message, frames, p.gate.Faults, p.gate.FirstFault)
	default:
		return nil
	}
}
