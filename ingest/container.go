package ingest

// #include "opener.h"
import "C"

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/streamd-io/streamd/internal/location"
)

// What comes from the network may refer to these, and so never to a local file.
const remoteProtocols = "http,https,httpproxy,tcp,tls,udp,rtp,srtp,crypto,data,ffrtmphttp,ffrtmpcrypt"

// container is a file or stream whose header FFmpeg has read.
type container struct {
	format *C.AVFormatContext
	opener *C.Opener
	ctx    cgo.Handle        // FFmpeg gives up waiting once this context has ended
	unused map[string]string // of the user's options
}

// settings returns what to open and with which options.
func (c connection) settings() (target string, options map[string]string, err error) {
	target, options = c.where.Path, map[string]string{}
	switch c.where.Kind {
	case location.Generated:
		options[formatOption] = "lavfi"
	case location.Camera:
		options[formatOption] = "v4l2"
	case location.File:
		// These keep a name with : or %d in it from being read as a protocol or a numbered sequence.
		target, options["pattern_type"], err = "file:"+target, "none", checkFile(target)
	default:
		target, options["protocol_whitelist"] = c.where.URL.String(), remoteProtocols+","+c.where.URL.Scheme
		options["overrun_nonfatal"], options["buffer_size"] = "1", strconv.Itoa(udpBufferBytes)
		options["rtmp_enhanced_codecs"] = "hvc1,av01,vp09" // without which a server offers only H.264
		if !c.options.SkipTLSVerify {
			options["tls_verify"] = "1"
		}
	}
	if c.where.Kind == location.RTSP {
		options["allowed_media_types"], options["rtsp_transport"] = "video", strings.ToLower(c.transports.order[0].String())
		if len(c.transports.order) > 1 {
			options["rtsp_transport"], options["rtsp_flags"] = "tcp+udp", "prefer_tcp"
		}
	}
	maps.Copy(options, c.options.FFmpeg)
	return target, options, err
}

func checkFile(path string) error {
	file, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && location.IsMistypedURL(path):
		return failf(notFound, "no such file or directory; a URL starts like rtsp://")
	case err != nil:
		return explainFile(errors.Unwrap(err)) // the caller names the source
	case file.IsDir():
		return failf(noVideo, "it is a folder, not a video; for its pictures, add a pattern such as /*.jpg")
	case file.Mode().IsRegular() && file.Size() == 0:
		return failf(noVideo, "the file is empty")
	default:
		return nil
	}
}

func explainFile(err error) error {
	if explained := explainSystem(err); explained != nil {
		return explained
	}
	return err
}

// openContainer is called while listening. Its result is to be closed even after an error.
func (c connection) openContainer(ctx context.Context) (container, error) {
	box := container{opener: (*C.Opener)(C.av_mallocz(C.sizeof_Opener)), ctx: cgo.NewHandle(ctx)}
	target, options, err := c.settings()
	if err != nil {
		return box, err
	}
	var demuxer *C.AVInputFormat
	if name := options[formatOption]; name != "" {
		if demuxer = C.av_find_input_format(cString(name)); demuxer == nil {
			return box, failf(badOption, "the option f names no format that this FFmpeg reads; `ffmpeg -demuxers` lists them")
		}
	}
	delete(options, formatOption)
	tls := maps.Clone(options)
	maps.DeleteFunc(tls, func(name, _ string) bool {
		return !slices.Contains([]string{"tls_verify", "ca_file", "cafile", "cert_file", "key_file", "verifyhost"}, name)
	})
	box.opener.options = newDictionary(tls)
	format := C.streamd_new_format(C.uintptr_t(box.ctx), box.opener)
	if c.where.Kind == location.Camera {
		format.flags |= C.AVFMT_FLAG_NONBLOCK // a wait for the device could not be interrupted
	}
	box.unused = withOptions(options, func(dictionary **C.AVDictionary) {
		err = errorOf(C.avformat_open_input(&format, cString(target), demuxer, dictionary))
	})
	box.format = format
	maps.DeleteFunc(box.unused, func(name, _ string) bool { _, given := c.options.FFmpeg[name]; return !given })
	switch {
	case err != nil && c.where.Kind == location.Generated:
		return box, failf(noVideo, "FFmpeg refuses this filter graph; try it with `ffplay -f lavfi`")
	case errors.Is(err, errEnd) && c.where.URL != nil && box.opener.answered == 0:
		return box, errDisconnected
	case err == nil && (box.name() == "tty" || box.name() == "bin"): // FFmpeg would film a text file as a terminal
		return box, errNotVideo
	default:
		return box, err
	}
}

// lostSegment reports whether a segment's connection has broken since it was last asked.
func (b *container) lostSegment() bool { return C.streamd_take_cut(b.opener) != 0 }

func (b *container) name() string { return C.GoString(b.format.iformat.name) }

func (b *container) streams() []*C.AVStream {
	return unsafe.Slice(b.format.streams, b.format.nb_streams)
}

func (b *container) hasSize() bool {
	return b.format.pb != nil && C.avio_seek(b.format.pb, 0, C.AVSEEK_SIZE) > 0
}

// examine reads on until the streams are known. That holds a camera's first frames back, so for one it is cut short.
func (b *container) examine(hurried bool) error {
	if hurried && b.format.max_analyze_duration == 0 {
		b.format.max_analyze_duration, b.format.fps_probe_size = C.int64_t(time.Second/time.Microsecond), 0
	}
	if streams := b.streams(); len(streams) == 1 { // a raw frame would be read whole
		if err := checkSize(int(streams[0].codecpar.width), int(streams[0].codecpar.height)); err != nil {
			return err
		}
	}
	limits := make([]*C.AVDictionary, len(b.streams())+1)
	for i := range limits {
		limits[i] = newDictionary(map[string]string{"max_pixels": strconv.Itoa(maxPixels)})
		defer C.av_dict_free(&limits[i])
	}
	return errorOf(C.avformat_find_stream_info(b.format, &limits[0]))
}

func (b *container) close() {
	format := b.format
	C.avformat_close_input(&format)
	C.av_dict_free(&b.opener.options)
	C.av_free(unsafe.Pointer(b.opener))
	b.ctx.Delete()
}
