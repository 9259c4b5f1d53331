package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/asticode/go-astiav"
)

const maxThreads = 4 // each one holds frames of its own

// newDecoder lets the caller configure the decoder before it opens.
func newDecoder(codec *astiav.Codec, t track, configure func(*astiav.CodecContext)) (*astiav.CodecContext, error) {
	if codec == nil {
		return nil, fmt.Errorf("this FFmpeg has no decoder for its codec, %s", t.codec.CodecID().Name())
	}
	decoder := astiav.AllocCodecContext(codec)
	err := t.codec.ToCodecContext(decoder)
	// Otherwise FFmpeg leaves a crop on the left undone to keep rows aligned.
	decoder.SetFlags(decoder.Flags().Add(astiav.CodecContextFlagUnaligned))
	configure(decoder)
	if err := cmp.Or(err, decoder.Open(codec, nil)); err != nil {
		decoder.Free()
		return nil, fmt.Errorf("opening the %s decoder: %w", codec.Name(), err)
	}
	return decoder, nil
}

// openDecoder opens NVDEC unless that has been given up, and otherwise a software decoder.
func (p *playback) openDecoder() (err error) {
	if nvdec := p.options.NVDEC; nvdec != nil && !nvdec.givenUp {
		if p.decoder, err = nvdec.open(p.track); err == nil {
			return nil
		}
		if err := nvdec.giveUp(err); err != nil {
			return err
		}
	}
	p.decoder, err = newDecoder(astiav.FindDecoder(p.track.codec.CodecID()), p.track, func(decoder *astiav.CodecContext) {
		decoder.SetThreadCount(min(max(p.options.Threads, 1), maxThreads))
		if p.track.live {
			decoder.SetThreadType(astiav.ThreadTypeSlice) // a frame thread would hold each frame back
		}
	})
	return err
}

func (p *playback) closeDecoder() {
	if p.decoder != nil {
		p.decoder.Free()
	}
	p.decoder = nil
}

// decode sends one packet, or nil to drain, and handles the frames that come out.
func (p *playback) decode(ctx context.Context, packet *astiav.Packet) error {
	arrival := time.Now()
	var err error
	heard := listen(func() { err = p.decoder.SendPacket(packet) })
	if refusal := refusalOf(p.decoder, heard.firstError); refusal != nil && packet != nil {
		// NVDEC learns the size and the depth only from a packet, which software must then start with.
		if err := cmp.Or(p.decode(ctx, nil), p.options.NVDEC.giveUp(refusal)); err != nil {
			return err
		}
		p.closeDecoder()
		if err := p.openDecoder(); err != nil {
			return err
		}
		return p.decode(ctx, packet)
	}
	if err != nil {
		if err := p.decoderFault(err, heard.firstError); err != nil {
			return err
		}
	}
	return p.receive(ctx, arrival)
}

func (p *playback) receive(ctx context.Context, arrival time.Time) error {
	// Each thread may report a bad packet of its own before the next good frame.
	for failures := 0; failures <= maxThreads && ctx.Err() == nil; {
		frame := astiav.AllocFrame()
		var err error
		heard := listen(func() { err = p.decoder.ReceiveFrame(frame) })
		if err == nil {
			if err := p.handle(ctx, frame, arrival); err != nil {
				return err
			}
			continue
		}
		frame.Free()
		if errors.Is(err, astiav.ErrEagain) || errors.Is(err, astiav.ErrEof) {
			break
		}
		if err := p.decoderFault(err, heard.firstError); err != nil {
			return err
		}
		failures++
	}
	return nil
}

// decoderFault notes a fault of the video. It returns one of the GPU, which is no reason to lose a frame.
func (p *playback) decoderFault(err error, logged string) error {
	if isGPUFault(p.decoder, err) {
		cause := errors.New(cmp.Or(logged, err.Error()))
		_ = p.options.NVDEC.giveUp(cause) // the next run is in software if that is allowed, and tries again if not
		return fmt.Errorf("%w: %w", ErrNVDEC, cause)
	}
	p.fault(err)
	return nil
}
