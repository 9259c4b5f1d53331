package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/internal/location"
)

var errNotVideo = errors.New("it is not a video or picture that FFmpeg can read")

// demuxer is an input that FFmpeg reads.
type demuxer struct {
	format      *astiav.FormatContext
	interrupter *astiav.IOInterrupter // C points into it until the input is closed
	unwatch     func() bool
	stream      int
	cutShort    bool
}

func openFFmpeg(ctx context.Context, where location.Location, options *Options) (input, track, error) {
	d := &demuxer{format: astiav.AllocFormatContext(), interrupter: astiav.NewIOInterrupter()}
	d.format.SetIOInterrupter(d.interrupter)
	d.unwatch = context.AfterFunc(ctx, d.interrupter.Interrupt)
	var stream *astiav.Stream
	var err error
	d.cutShort = listen(func() { stream, err = d.open(where, options) }).cutShort
	if err != nil {
		d.close()
		return nil, track{}, explain(err)
	}
	d.stream = stream.Index()
	name := d.format.InputFormat().Name()
	t := track{
		codec: stream.CodecParameters(), timeBase: stream.TimeBase(), frameRate: d.format.GuessFrameRate(stream, nil).Float64(),
		duration:  time.Duration(max(d.format.Duration(), 0)) * time.Microsecond,
		live:      options.isLive(where.SeemsLive()),
		clockless: name == "mpjpeg" || d.format.InputFormat().Flags().Has(astiav.IOFormatFlagNotimestamps),
		bursty:    name == "hls" || name == "dash",
	}
	if where.Kind == location.Web {
		// A fragmented MP4 lists no frames, and seems as long as its first fragment.
		endless := t.duration == 0 || strings.Contains(name, "mp4") && stream.NbFrames() == 0
		t.live = options.isLive(endless && (t.bursty || !d.hasSize()))
	}
	// Many JPEG cameras are opened as a sequence of pictures, to which FFmpeg gives 25 frames a second.
	t.clockless = t.clockless || t.live && strings.HasSuffix(name, "_pipe")
	return d, t, nil
}

func (d *demuxer) open(where location.Location, options *Options) (*astiav.Stream, error) {
	settings := astiav.NewDictionary()
	defer settings.Free()
	var format *astiav.InputFormat
	var err error
	target := where.Path
	switch where.Kind {
	case location.Generated:
		format = astiav.FindInputFormat("lavfi")
	case location.Camera:
		format = astiav.FindInputFormat("v4l2")
	case location.File:
		// These keep a name with : or %d in it from being read as a protocol or a numbered sequence.
		target, err = "file:"+where.Path, cmp.Or(checkFile(where.Path), settings.Set("pattern_type", "none", 0))
	default:
		if target = where.URL.String(); !options.SkipTLSVerify {
			err = settings.Set("tls_verify", "1", 0)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := d.format.OpenInput(target, format, settings); err != nil {
		if where.Kind == location.Generated {
			return nil, errors.New("FFmpeg refuses this filter graph; try it with `ffplay -f lavfi`")
		}
		return nil, err
	}
	// FFmpeg would film a text file as a terminal.
	if slices.Contains([]string{"tty", "bin"}, d.format.InputFormat().Name()) {
		return nil, errNotVideo
	}
	if err := d.format.FindStreamInfo(nil); err != nil {
		return nil, err
	}
	return mainVideo(d.format.Streams())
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
	case errors.Is(err, astiav.ErrInvaliddata), errors.Is(err, astiav.ErrEof):
		return errNotVideo
	case errors.Is(err, astiav.ErrHttpUnauthorized):
		return ErrUnauthorized
	default:
		return err
	}
}

// mainVideo picks what a player would show, and has FFmpeg skip the rest.
func mainVideo(streams []*astiav.Stream) (*astiav.Stream, error) {
	var best *astiav.Stream
	var bestRank []int
	for _, stream := range streams {
		stream.SetDiscard(astiav.DiscardAll)
		codec, flags := stream.CodecParameters(), stream.DispositionFlags()
		if codec.MediaType() != astiav.MediaTypeVideo || flags.Has(astiav.DispositionFlagAttachedPic) {
			continue
		}
		rank := []int{1, 0, codec.Width() * codec.Height()}
		if stream.NbFrames() == 1 {
			rank[0] = 0
		}
		if flags.Has(astiav.DispositionFlagDefault) {
			rank[1] = 1
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = stream, rank
		}
	}
	if best == nil {
		return nil, errors.New("it has no video track")
	}
	best.SetDiscard(astiav.DiscardDefault)
	return best, nil
}

func (d *demuxer) hasSize() bool {
	const askSize = 0x10000 // AVSEEK_SIZE
	if d.format.Pb() == nil {
		return false
	}
	size, err := d.format.Pb().Seek(0, askSize)
	return err == nil && size > 0
}

func (d *demuxer) read(packet *astiav.Packet) (int64, error) {
	for {
		var err error
		d.cutShort = listen(func() { err = d.format.ReadFrame(packet) }).cutShort || d.cutShort
		switch {
		case errors.Is(err, astiav.ErrEof) && d.cutShort:
			return 0, io.ErrUnexpectedEOF
		case errors.Is(err, astiav.ErrEof):
			return 0, io.EOF
		case errors.Is(err, astiav.ErrEagain) && !d.interrupter.Interrupted():
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			return 0, err
		case packet.StreamIndex() == d.stream:
			return 0, nil
		default:
			packet.Unref()
		}
	}
}

func (d *demuxer) close() {
	d.unwatch()
	d.format.CloseInput()
	d.interrupter.Free()
}
