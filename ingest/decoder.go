package ingest

import (
	"cmp"
	"fmt"

	"github.com/asticode/go-astiav"
)

const maxThreads = 4 // each one holds frames of its own

func openDecoder(t track, threads int) (*astiav.CodecContext, error) {
	codec := astiav.FindDecoder(t.codec.CodecID())
	if codec == nil {
		return nil, fmt.Errorf("this FFmpeg has no decoder for its codec, %s", t.codec.CodecID().Name())
	}
	decoder := astiav.AllocCodecContext(codec)
	err := t.codec.ToCodecContext(decoder)
	decoder.SetThreadCount(min(max(threads, 1), maxThreads))
	if t.live {
		decoder.SetThreadType(astiav.ThreadTypeSlice) // a frame thread would hold each frame back
	}
	// Otherwise FFmpeg leaves a crop on the left undone to keep rows aligned.
	decoder.SetFlags(decoder.Flags().Add(astiav.CodecContextFlagUnaligned))
	if err := cmp.Or(err, decoder.Open(codec, nil)); err != nil {
		decoder.Free()
		return nil, fmt.Errorf("opening the %s decoder: %w", codec.Name(), err)
	}
	return decoder, nil
}
