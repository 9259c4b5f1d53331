package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const maxThreads = 4 // each one holds frames of its own

// newDecoder lets the caller configure the decoder before it opens.
func newDecoder(codec *C.AVCodec, t track, configure func(*C.AVCodecContext)) (*C.AVCodecContext, error) {
	if codec == nil {
		return nil, fmt.Errorf("this FFmpeg has no decoder for its codec, %s", codecName(t.codec))
	}
	decoder := C.avcodec_alloc_context3(codec)
	err := errorOf(C.avcodec_parameters_to_context(decoder, t.codec))
	// Otherwise FFmpeg leaves a crop on the left undone to keep rows aligned.
	decoder.flags |= C.AV_CODEC_FLAG_UNALIGNED
	configure(decoder)
	if err := cmp.Or(err, errorOf(C.avcodec_open2(decoder, codec, nil))); err != nil {
		C.avcodec_free_context(&decoder)
		return nil, fmt.Errorf("opening the %s decoder: %w", C.GoString(codec.name), err)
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
	p.decoder, err = newDecoder(C.avcodec_find_decoder(p.track.codec.codec_id), p.track, func(decoder *C.AVCodecContext) {
		decoder.thread_count = C.int(min(max(p.options.Threads, 1), maxThreads))
		if p.track.live {
			decoder.thread_type = C.FF_THREAD_SLICE // a frame thread would hold each frame back
		}
	})
	return err
}

func (p *playback) closeDecoder() { C.avcodec_free_context(&p.decoder) }

// decode sends one packet, or nil to drain, and handles the frames that come out.
func (p *playback) decode(ctx context.Context, packet *C.AVPacket) error {
	arrival := time.Now()
	var err error
	heard := listen(func() { err = errorOf(C.avcodec_send_packet(p.decoder, packet)) })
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
		frame := C.av_frame_alloc()
		var err error
		heard := listen(func() { err = errorOf(C.avcodec_receive_frame(p.decoder, frame)) })
		if err == nil {
			if err := p.handle(ctx, frame, arrival); err != nil {
				return err
			}
			continue
		}
		freeFrame(frame)
		if errors.Is(err, errAgain) || errors.Is(err, errEnd) {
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
