package av

// #include <libavutil/frame.h>
import "C"

import "github.com/asticode/go-astiav"

// MoveToHost replaces the pixels of a frame that is on a GPU with a copy in the host's memory.
func (f Frame) MoveToHost() error {
	host := Frame{astiav.AllocFrame()}
	err := f.TransferHardwareData(host.Frame)
	if err == nil {
		err = errorOf(C.av_frame_copy_props(host.c(), f.c()))
	}
	if err == nil { // on a GPU, a crop on the left or at the top is only noted
		err = errorOf(C.av_frame_apply_cropping(host.c(), C.AV_FRAME_CROP_UNALIGNED))
	}
	if err != nil {
		host.Free()
		return err
	}
	f.replaceWith(host)
	return nil
}
