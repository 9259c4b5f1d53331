package ingest

/*
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>

static const AVClass *next_child(const AVClass *parent, uintptr_t *place) { return av_opt_child_class_iterate(parent, (void **)place); }
*/
import "C"

import (
	"maps"
	"slices"
	"strings"
	"unsafe"
)

// formatOption names the demuxer, as -f does for the ffmpeg program.
const formatOption = "f"

// FFmpegOptions returns, sorted, the names that Options.FFmpeg may have. Which of them a source uses shows only once it is open.
func FFmpegOptions() []string {
	setUpFFmpeg()
	names := map[string]bool{formatOption: true}
	var visit func(*C.AVClass)
	visit = func(class *C.AVClass) {
		for option := C.av_opt_next(unsafe.Pointer(&class), nil); option != nil; option = C.av_opt_next(unsafe.Pointer(&class), option) {
			if option._type != C.AV_OPT_TYPE_CONST && option.flags&(C.AV_OPT_FLAG_DECODING_PARAM|C.AV_OPT_FLAG_ENCODING_PARAM) != C.AV_OPT_FLAG_ENCODING_PARAM {
				names[C.GoString(option.name)] = true
			}
		}
		var place C.uintptr_t // a number to FFmpeg, though it is typed as a pointer
		for child := C.next_child(class, &place); child != nil; child = C.next_child(class, &place) {
			visit(child)
		}
	}
	visit(C.avformat_get_class())
	visit(C.avcodec_get_class())
	return slices.Sorted(maps.Keys(names))
}

// withOptions lends a call the options as FFmpeg takes them, and returns those that it left unused.
func withOptions(options map[string]string, call func(**C.AVDictionary)) (unused map[string]string) {
	dictionary := newDictionary(options)
	defer C.av_dict_free(&dictionary)
	call(&dictionary)
	unused = maps.Clone(options)
	maps.DeleteFunc(unused, func(name, _ string) bool {
		return C.av_dict_get(dictionary, cString(name), nil, C.AV_DICT_MATCH_CASE) == nil
	})
	return unused
}

func newDictionary(options map[string]string) (dictionary *C.AVDictionary) {
	for name, value := range options {
		C.av_dict_set(&dictionary, cString(name), cString(value), 0)
	}
	return dictionary
}

// refuseUnused reports what FFmpeg would ignore without a word.
func refuseUnused(unused map[string]string, carrier string) error {
	if len(unused) == 0 {
		return nil
	}
	remedy := "remove it from ffmpeg_options"
	if strings.HasPrefix(carrier, ownRTSP) {
		remedy += ", or set rtsp_client to ffmpeg"
	}
	return failf(badOption, "FFmpeg has no use for the option %q with this source; %s", slices.Min(slices.Collect(maps.Keys(unused))), remedy)
}
