package ingest

/*
#include <libavformat/avformat.h>

int streamdInterrupted(uintptr_t ctx);
static int interrupted(void *ctx) { return streamdInterrupted((uintptr_t)ctx); }
static void interrupt_with(AVFormatContext *format, uintptr_t ctx) {
	format->interrupt_callback = (AVIOInterruptCB){interrupted, (void *)ctx};
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime/cgo"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/streamd-io/streamd/internal/location"
)

var errNotVideo = errors.New("it is not a video or picture that FFmpeg can read")

// demuxer is an input that FFmpeg reads.
type demuxer struct {
	format   *C.AVFormatContext
	ctx      cgo.Handle // FFmpeg gives up waiting once this context has ended
	stream   C.int
	cutShort bool
}

func openFFmpeg(ctx context.Context, where location.Location, options *Options) (input, track, error) {
	d := &demuxer{format: C.avformat_alloc_context(), ctx: cgo.NewHandle(ctx)}
	C.interrupt_with(d.format, C.uintptr_t(d.ctx))
	var stream *C.AVStream
	var err error
	d.cutShort = listen(func() { stream, err = d.open(where, options) }).cutShort
	if err != nil {
		d.close()
		return nil, track{}, explain(err)
	}
	d.stream = stream.index
	name := C.GoString(d.format.iformat.name)
	t := track{
		codec: stream.codecpar, timeBase: stream.time_base,
		duration:  time.Duration(max(d.format.duration, 0)) * time.Microsecond,
		live:      options.isLive(where.SeemsLive()),
		clockless: name == "mpjpeg" || d.format.iformat.flags&C.AVFMT_NOTIMESTAMPS != 0,
		bursty:    name == "hls" || name == "dash",
	}
	if rate := C.av_guess_frame_rate(d.format, stream, nil); rate.den != 0 {
		t.frameRate = float64(rate.num) / float64(rate.den)
	}
	if where.Kind == location.Web {
		// A fragmented MP4 lists no frames, and seems as long as its first fragment.
		endless := t.duration == 0 || strings.Contains(name, "mp4") && stream.nb_frames == 0
		t.live = options.isLive(endless && (t.bursty || !d.hasSize()))
	}
	// Many JPEG cameras are opened as a sequence of pictures, to which FFmpeg gives 25 frames a second.
	t.clockless = t.clockless || t.live && strings.HasSuffix(name, "_pipe")
	return d, t, nil
}

func (d *demuxer) open(where location.Location, options *Options) (*C.AVStream, error) {
	var settings *C.AVDictionary
	defer C.av_dict_free(&settings)
	set := func(key, value string) error {
		return errorOf(C.av_dict_set(&settings, cString(key), cString(value), 0))
	}
	var format *C.AVInputFormat
	var err error
	target := where.Path
	switch where.Kind {
	case location.Generated:
		format = C.av_find_input_format(cString("lavfi"))
	case location.Camera:
		format = C.av_find_input_format(cString("v4l2"))
	case location.File:
		// These keep a name with : or %d in it from being read as a protocol or a numbered sequence.
		target, err = "file:"+where.Path, cmp.Or(checkFile(where.Path), set("pattern_type", "none"))
	default:
		if target = where.URL.String(); !options.SkipTLSVerify {
			err = set("tls_verify", "1")
		}
	}
	if err != nil {
		return nil, err
	}
	if err := errorOf(C.avformat_open_input(&d.format, cString(target), format, &settings)); err != nil {
		if where.Kind == location.Generated {
			return nil, errors.New("FFmpeg refuses this filter graph; try it with `ffplay -f lavfi`")
		}
		return nil, err
	}
	// FFmpeg would film a text file as a terminal.
	if slices.Contains([]string{"tty", "bin"}, C.GoString(d.format.iformat.name)) {
		return nil, errNotVideo
	}
	if err := errorOf(C.avformat_find_stream_info(d.format, nil)); err != nil {
		return nil, err
	}
	return mainVideo(unsafe.Slice(d.format.streams, d.format.nb_streams))
}

func checkFile(path string) error {
	file, err := os.Stat(path)
	var pathError *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(path, "@"):
		return errors.New("no such file or directory; a URL starts like rtsp://")
	case errors.As(err, &pathError):
		return pathError.Err // the caller names the source
	case file.IsDir():
		return errors.New("it is a folder, not a video")
	case file.Mode().IsRegular() && file.Size() == 0:
		return errors.New("the file is empty")
	default:
		return nil
	}
}

func explain(err error) error {
	switch {
	case errors.Is(err, errInvalidData), errors.Is(err, errEnd):
		return errNotVideo
	case errors.Is(err, errHTTPUnauthorized):
		return ErrUnauthorized
	default:
		return err
	}
}

// mainVideo picks what a player would show, and has FFmpeg skip the rest.
func mainVideo(streams []*C.AVStream) (*C.AVStream, error) {
	var best *C.AVStream
	var bestRank []int
	for _, stream := range streams {
		stream.discard = C.AVDISCARD_ALL
		codec := stream.codecpar
		if codec.codec_type != C.AVMEDIA_TYPE_VIDEO || stream.disposition&C.AV_DISPOSITION_ATTACHED_PIC != 0 {
			continue
		}
		rank := []int{1, 0, int(codec.width) * int(codec.height)}
		if stream.nb_frames == 1 {
			rank[0] = 0
		}
		if stream.disposition&C.AV_DISPOSITION_DEFAULT != 0 {
			rank[1] = 1
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = stream, rank
		}
	}
	if best == nil {
		return nil, errors.New("it has no video track")
	}
	best.discard = C.AVDISCARD_DEFAULT
	return best, nil
}

func (d *demuxer) hasSize() bool {
	return d.format.pb != nil && C.avio_seek(d.format.pb, 0, C.AVSEEK_SIZE) > 0
}

func (d *demuxer) read(packet *C.AVPacket) (int64, error) {
	for {
		var err error
		d.cutShort = listen(func() { err = errorOf(C.av_read_frame(d.format, packet)) }).cutShort || d.cutShort
		switch {
		case errors.Is(err, errEnd) && d.cutShort:
			return 0, io.ErrUnexpectedEOF
		case errors.Is(err, errEnd):
			return 0, io.EOF
		case errors.Is(err, errAgain) && streamdInterrupted(C.uintptr_t(d.ctx)) == 0:
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			return 0, err
		case packet.stream_index == d.stream:
			return 0, nil
		default:
			C.av_packet_unref(packet)
		}
	}
}

func (d *demuxer) close() {
	C.avformat_close_input(&d.format)
	d.ctx.Delete()
}
