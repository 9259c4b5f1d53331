package ingest

/*
#include <libavutil/hwcontext.h>

// To FFmpeg, the rows are a frame of one plane. It copies on the stream that the decoder writes on, and waits.
static int download_rows(AVFrame *frame, uint8_t *to, int row_bytes, int rows, uintptr_t from, int stride) {
	AVFrame source = {.data = {(uint8_t *)from}, .linesize = {stride}, .width = frame->width, .height = rows, .format = frame->format};
	AVFrame target = {.data = {to}, .linesize = {row_bytes}, .width = frame->width, .height = rows, .buf = {frame->buf[0]}};
	source.hw_frames_ctx = frame->hw_frames_ctx;
	target.format = ((AVHWFramesContext *)frame->hw_frames_ctx->data)->sw_format;
	return av_hwframe_transfer_data(&target, &source, 0);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/tensor"
)

type delivery struct {
	*avFrame
	*ear
}

// Download copies rows from the GPU, so many bytes of each, until to is full. They must lie in the frame
// that is being delivered, and the call must come from the function that it is delivered to.
func (s *Source) Download(to []byte, from tensor.Plane, rowBytes int) error {
	if s.delivering.avFrame == nil || s.delivering.hw_frames_ctx == nil {
		return errors.New("no frame on a GPU is being delivered")
	}
	var err error
	heard := s.delivering.listen(func() {
		err = errorOf(C.download_rows(s.delivering.avFrame, (*C.uint8_t)(&to[0]), C.int(rowBytes), C.int(len(to)/rowBytes), C.uintptr_t(from.Device), C.int(from.Stride)))
	})
	if err != nil || heard.firstError != "" { // FFmpeg only logs a copy that fails
		return fmt.Errorf("%w: downloading rows of a frame: %s", ErrNVDEC, cmp.Or(heard.firstError, fmt.Sprint(err)))
	}
	return nil
}
