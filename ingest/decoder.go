package ingest

/*
#include "heard.h"
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

const maxThreads = 4 // each one holds frames of its own

func errNoDecoder(id C.enum_AVCodecID) error {
	return failf(unsupported, "this FFmpeg has no decoder for its codec, %s", codecName(id))
}

// newDecoder lets the caller configure the decoder before it opens.
func newDecoder(codec *C.AVCodec, t *track, configure func(*C.AVCodecContext)) (*C.AVCodecContext, error) {
	if codec == nil {
		return nil, errNoDecoder(t.codec.codec_id)
	}
	decoder := C.avcodec_alloc_context3(codec)
	C.streamd_watch(decoder)
	err := errorOf(C.avcodec_parameters_to_context(decoder, t.codec))
	// Without UNALIGNED, FFmpeg leaves a crop on the left undone.
	decoder.flags |= C.AV_CODEC_FLAG_UNALIGNED | C.AV_CODEC_FLAG_COPY_OPAQUE
	decoder.max_pixels = maxPixels
	if t.live { // or else they would go uncounted
		decoder.flags |= C.AV_CODEC_FLAG_OUTPUT_CORRUPT
	}
	configure(decoder)
	unused := withOptions(t.decoderOptions, func(options **C.AVDictionary) { err = cmp.Or(err, errorOf(C.avcodec_open2(decoder, codec, options))) })
	if err != nil {
		err = fmt.Errorf("opening the %s decoder: %w", C.GoString(codec.name), err)
	}
	if err := cmp.Or(err, refuseUnused(unused, t.carrier)); err != nil {
		freeDecoder(decoder)
		return nil, err
	}
	return decoder, nil
}

func freeDecoder(decoder *C.AVCodecContext) {
	if decoder != nil {
		defer C.av_free(decoder.opaque)
		C.avcodec_free_context(&decoder)
	}
}

// openDecoder replaces the decoder with NVDEC unless that has been given up, and otherwise with one in software.
func (p *playback) openDecoder() (err error) {
	freeDecoder(p.decoder)
	if nvdec := p.options.NVDEC; nvdec != nil && !nvdec.givenUp {
		if p.decoder, err = nvdec.open(&p.track, p.ear); err == nil || Reason(err) == badOption {
			return err
		}
		if err := nvdec.giveUp(err); err != nil {
			return err
		}
	}
	threads := p.options.Threads
	if p.needsThreads {
		threads = runtime.GOMAXPROCS(0)
	} else if p.track.live || p.options.KeyframesOnly {
		threads = 1 // each would hold a frame back
	}
	heard := p.listen(func() {
		p.decoder, err = newDecoder(C.avcodec_find_decoder(p.track.codec.codec_id), &p.track, func(decoder *C.AVCodecContext) {
			decoder.thread_count = C.int(min(max(threads, 1), maxThreads))
		})
	})
	if heard.badOption != "" || heard.tooLarge != nil {
		return heard.explain(err)
	}
	return err
}

// call runs one of the decoder's calls, and notes the damage that it passed over.
func (p *playback) call(run func() C.int) (heard hearing, err error) {
	start := time.Now()
	heard = p.listen(func() { p.load.measure(p.mayNeedThreads(), func() { err = errorOf(run()) }) })
	if err == nil && p.decoder.hw_device_ctx != nil && strings.Contains(heard.firstError, "cuMemcpy") { // FFmpeg only logs it, and hands out an old picture
		err = errExternal
	}
	p.decoding += time.Since(start)
	// A stream that is joined at a recovery point has a gap there.
	if signs := C.streamd_take_signs(p.decoder); signs.spoiled != 0 || signs.skipped != 0 && p.track.live && p.oldestAtWork() > p.start {
		p.conceal()
	}
	return heard, err
}

// decode sends one packet, or nil to drain, and handles the frames that come out.
func (p *playback) decode(ctx context.Context, packet *C.AVPacket) error {
	heard, err := p.call(func() C.int { return C.avcodec_send_packet(p.decoder, packet) })
	if refusal := refusalOf(p.decoder, heard.firstError); refusal != nil && packet != nil {
		// NVDEC learns the size and the depth only from a packet, which software must then start with.
		if err := cmp.Or(p.decode(ctx, nil), p.options.NVDEC.giveUp(refusal)); err != nil {
			return err
		}
		if err := p.openDecoder(); err != nil {
			return err
		}
		return p.decode(ctx, packet)
	}
	if err != nil && !errors.Is(err, errEnd) || heard.tooLarge != nil {
		if err := p.decoderFault(err, heard); err != nil {
			return err
		}
	}
	return p.receive(ctx)
}

func (p *playback) receive(ctx context.Context) error {
	// Each thread may report a bad packet of its own before the next good frame.
	for failures := 0; failures <= maxThreads && ctx.Err() == nil; {
		frame := C.av_frame_alloc()
		heard, err := p.call(func() C.int { return C.avcodec_receive_frame(p.decoder, frame) })
		if err == nil {
			p.decoded++
			if err := p.handle(ctx, frame); err != nil {
				return err
			}
			continue
		}
		freeFrame(frame)
		if errors.Is(err, errAgain) || errors.Is(err, errEnd) {
			break
		}
		if err := p.decoderFault(err, heard); err != nil {
			return err
		}
		failures++
	}
	if p.live { // what a stopped camera has sent is still to be counted
		return nil
	}
	return ctx.Err()
}

// flush leaves no frame uncounted, unless a file stops meanwhile. That may be read again,
// so the frames that were left out must not take the indexes of those that the decoder kept.
func (p *playback) flush(ctx context.Context) error {
	err := p.pushOut(ctx)
	if err == nil || p.live {
		p.passAll()
	}
	return err
}

// pushOut takes out the frames that the decoder holds back, and has it forget all but the parameter sets.
func (p *playback) pushOut(ctx context.Context) error {
	err := p.decode(ctx, nil)
	p.lineup = slices.DeleteFunc(p.lineup, func(t turn) bool { return t.isInDecoder() })
	if p.flushedAt = p.serial; p.decoder != nil {
		C.avcodec_flush_buffers(p.decoder)
	}
	return err
}

// decoderFault notes a fault of the video. It returns one of the GPU, which is no reason to lose a frame.
func (p *playback) decoderFault(err error, heard hearing) error {
	if isGPUFault(p.decoder, err) {
		cause := errors.New(cmp.Or(heard.firstError, err.Error()))
		_ = p.options.NVDEC.giveUp(cause) // the next run is in software if that is allowed, and tries again if not
		return fmt.Errorf("%w: %w", ErrNVDEC, cause)
	}
	if heard.tooLarge != nil && p.pictures == 0 {
		return heard.tooLarge
	}
	if p.spoil(cmp.Or(heard.tooLarge, err)); p.track.live && !p.leading {
		p.drop(1)
	}
	return nil
}
