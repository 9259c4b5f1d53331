package av

/*
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>

// The place is a number to FFmpeg, though it is typed as a pointer.
static const AVClass *next_child(const AVClass *parent, uintptr_t *place) {
	return av_opt_child_class_iterate(parent, (void **)place);
}
*/
import "C"

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// FormatOption names the demuxer, as -f does for the ffmpeg program.
const FormatOption = "f"

// OptionNames returns, sorted, those of all protocols, demuxers and decoders.
func OptionNames() []string {
	setUp()
	names := map[string]bool{FormatOption: true}
	addOptions(names, C.avformat_get_class())
	addOptions(names, C.avcodec_get_class())
	return slices.Sorted(maps.Keys(names))
}

func addOptions(names map[string]bool, class *C.AVClass) {
	const decoding, encoding = C.AV_OPT_FLAG_DECODING_PARAM, C.AV_OPT_FLAG_ENCODING_PARAM
	object := unsafe.Pointer(&class)
	for option := C.av_opt_next(object, nil); option != nil; option = C.av_opt_next(object, option) {
		if option._type != C.AV_OPT_TYPE_CONST && option.flags&(decoding|encoding) != encoding {
			names[C.GoString(option.name)] = true
		}
	}
	var place C.uintptr_t
	for child := C.next_child(class, &place); child != nil; child = C.next_child(class, &place) {
		addOptions(names, child)
	}
}

func newDictionary(options map[string]string) *astiav.Dictionary {
	dictionary := astiav.NewDictionary()
	for name, value := range options {
		_ = dictionary.Set(name, value, 0) // only memory can fail it
	}
	return dictionary
}

func cDictionary(options map[string]string) *C.AVDictionary {
	return *(**C.AVDictionary)(unsafe.Pointer(newDictionary(options))) // as inner, which takes no opaque type
}

// withOptions lends a call the options as FFmpeg takes them, and returns those that it left unused.
func withOptions(options map[string]string, call func(*astiav.Dictionary) error) (map[string]string, error) {
	dictionary := newDictionary(options)
	defer dictionary.Free()
	err := call(dictionary)
	unused := maps.Clone(options)
	maps.DeleteFunc(unused, func(name, _ string) bool {
		return dictionary.Get(name, nil, astiav.DictionaryFlags(astiav.DictionaryFlagMatchCase)) == nil
	})
	return unused, err
}
