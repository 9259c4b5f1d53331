// Package demux turns a file, a URL or a pattern for pictures into packets of video. It is not for other programs.
package demux

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/internal/location"
)

// UDPBufferBytes is room for a keyframe.
const UDPBufferBytes = 4 << 20

// Input is an open source of video packets.
type Input interface {
	// Read returns the next packet, which the caller frees, or io.EOF.
	Read() (*av.Packet, error)
	Close()
}

// Options says what to open. Those that ingest.Options has too mean the same.
type Options struct {
	location.Location // with its login
	Log               av.LogCapture
	Live              *bool
	Track             *int
	FFmpeg            map[string]string
	RTSPTransport     string
	SkipTLSVerify     bool
	Lossless          bool
	Loop              bool
	Rate              float64
	Picture           av.PictureOptions
	Local             Local
}

// IsLive returns the guess, unless the user or the protocol says otherwise.
func (o Options) IsLive(guess bool) bool { return o.Kind == location.RTSP || *cmp.Or(o.Live, &guess) }

// OpenContainer returns an input that ends with ctx. A camera's is read ahead, into a backlog.
func OpenContainer(ctx context.Context, o Options) (Input, *av.Track, error) {
	queue := NewBacklog(ctx, o.Lossless)
	d := newDemuxer(queue.Context, o)
	var pictures *jpegs
	logged, err := o.Log.During(func() (err error) {
		pictures, err = d.openAndExamine()
		return err
	})
	unreached := d.gateway.TakeFailure()
	if isRefusal(unreached) {
		err = unreached
	}
	if pictures != nil {
		queue.drain(pictures)
		return queue, pictures.track, nil
	}
	if err == nil {
		logged.CutShort = logged.CutShort || d.container.TakeCut()
		err = d.start(logged)
	}
	if err != nil {
		d.Close()
		queue.Close()
		if unreached != nil {
			return nil, nil, unreached
		}
		hungUp := errors.Is(err, av.ErrEnd) || errors.Is(err, av.ErrIO) && logged.FirstError == ""
		if hungUp && logged.Redirect == nil && o.Kind != location.File && o.Kind != location.Web {
			return nil, nil, failure.ErrDisconnected
		}
		return nil, nil, explainOpening(logged, err)
	}
	t, hasSize := d.track, d.container.Size() > 0
	t.Live, t.Playlist = d.live, d.isPlaylist()
	t.Bursty = t.Playlist || d.isFollowing() || o.Kind == location.Generated || o.Kind == location.File && hasSize
	t.Stored = !t.Live && (hasSize || t.Playlist)
	// Many JPEG cameras are opened as a sequence of pictures, to which FFmpeg gives 25 frames a second.
	t.Clockless = t.Clockless || t.Live && strings.HasSuffix(d.container.Name, "_pipe")
	if t.Live && t.Playlist {
		return readAhead(queue, d), t, nil
	}
	if !t.Live || t.Bursty {
		return d, t, nil
	}
	queue.drain(d)
	return queue, t, nil
}

// openAndExamine returns the input that reads in FFmpeg's place, if there is one.
func (d *Demuxer) openAndExamine() (pictures *jpegs, err error) {
	if d.options.mayBeJPEGs() {
		pictures, err = d.openWeb()
	} else {
		err = d.open()
	}
	// A device's header says all, and FFmpeg would spin until its first frame.
	if err != nil || pictures != nil || d.options.Kind == location.Camera {
		return pictures, err
	}
	return nil, d.container.Examine(d.seemsLive())
}

// start takes what was logged while the container was opened.
func (d *Demuxer) start(logged av.Logged) error {
	d.losses.note(logged)
	if logged.Renumbered {
		return av.ErrRenumbered
	}
	live := d.seemsLive()
	if logged.CutShort && d.isPlaylist() && live {
		return errSegmentCut
	}
	if logged.PlaylistLost {
		return failure.ErrDisconnected
	}
	if err := d.pick(live); err != nil {
		return err
	}
	d.live = live
	err := logged.TooLarge
	if width, height := d.stream.Size(); width > 0 {
		err = failure.CheckSize(width, height)
	}
	if err != nil {
		d.track.Free()
	}
	return err
}

func (d *Demuxer) seemsLive() bool {
	if d.options.Kind != location.Web {
		return d.options.IsLive(d.options.SeemsLive())
	}
	// A fragmented MP4 lists no frames, and seems as long as its first fragment.
	streams := d.container.Streams()
	isFragmented := strings.Contains(d.container.Name, "mp4") && len(streams) > 0 && streams[0].NbFrames() == 0
	endless := d.container.Duration() == 0 || isFragmented
	return d.options.IsLive(endless && (d.isPlaylist() || d.container.Size() <= 0))
}

// OpenStream opens a file again, for the stream that Stream named.
func OpenStream(o Options, stream int) (*Demuxer, *av.Track, error) {
	d := newDemuxer(context.Background(), o)
	logged, err := o.Log.During(func() error {
		if err := d.open(); err != nil || d.headerSaysAll(stream) {
			return err
		}
		return d.container.Examine(false)
	})
	if err == nil && stream >= len(d.container.Streams()) {
		err = failure.ErrChanged
	}
	if err != nil {
		d.Close()
		return nil, nil, logged.Explain(err)
	}
	d.use(d.container.Streams()[stream])
	return d, d.track, nil
}

// headerSaysAll reports whether a stream can be decoded without examining it, which would itself decode frames.
func (d *Demuxer) headerSaysAll(stream int) bool {
	name, streams := d.container.Name, d.container.Streams()
	if stream >= len(streams) || !strings.HasPrefix(name, "mov") && !strings.HasPrefix(name, "matroska") {
		return false
	}
	codec := streams[stream].Codec()
	return slices.Contains(av.ExactCodecs, codec) && (streams[stream].HasHeader() || strings.HasPrefix(codec, "vp"))
}

// open reads the header, while the log is captured.
func (d *Demuxer) open() error {
	target, options, err := d.prepare()
	if err != nil {
		return err
	}
	return d.readHeader(target, options)
}

// prepare returns what FFmpeg is to open, and how.
func (d *Demuxer) prepare() (target string, options map[string]string, err error) {
	o := d.options
	if o.Kind == location.File {
		if err := checkFile(o.Path); err != nil {
			return "", nil, err
		}
	}
	target, options = o.forFFmpeg()
	if d.gateway, err = o.confine(d.ctx, options); err != nil {
		return "", nil, err
	}
	return target, options, d.openLocal(options)
}

func (d *Demuxer) readHeader(target string, options map[string]string) error {
	o := d.options
	polls := o.Kind == location.Camera // a wait for it cannot be interrupted
	err := d.gateway.During(func() (err error) {
		d.unused, err = d.container.Open(target, options, polls)
		return d.container.FinishOpening(err)
	})
	if err == nil {
		d.correctUnused()
	}
	switch {
	case err != nil && o.Kind == location.Generated && failure.Reason(err) != failure.BadOption:
		return failure.New(failure.NoVideo, "FFmpeg refuses this filter graph; try it with `ffplay -f lavfi`")
	case errors.Is(err, av.ErrEnd) && o.URL != nil && !d.container.Answered():
		return failure.ErrDisconnected
	case d.container.Name == "tty" || d.container.Name == "bin": // FFmpeg would film a text file as a terminal
		return failure.ErrNotVideo
	default:
		return err
	}
}

// correctUnused leaves only the user's options that nothing has taken.
func (d *Demuxer) correctUnused() {
	if !d.options.listens() {
		d.gateway.CorrectUnused(d.unused, d.options.FFmpeg)
	}
	maps.DeleteFunc(d.unused, func(name, _ string) bool {
		_, given := d.options.FFmpeg[name]
		return !given
	})
}

func (o Options) forFFmpeg() (target string, options map[string]string) {
	// A segment is judged by its content, in av's opener, and not by its name.
	target, options = o.Path, map[string]string{"extension_picky": "0", "allowed_extensions": "ALL"}
	switch o.Kind {
	case location.Generated:
		options[av.FormatOption] = "lavfi"
	case location.Camera:
		options[av.FormatOption] = "v4l2"
	case location.File:
		// These keep a name with : or %d in it from being read as a protocol or a numbered sequence.
		target = "file:" + target
		options["pattern_type"] = "none"
	default:
		target = gateway.Target(o.URL)
		options["overrun_nonfatal"], options["buffer_size"] = "1", strconv.Itoa(UDPBufferBytes)
		options["rtmp_enhanced_codecs"] = "hvc1,av01,vp09" // without which a server offers only H.264
	}
	if o.Kind == location.RTSP {
		options["allowed_media_types"], options["rtsp_transport"] = "video", o.RTSPTransport
		if o.RTSPTransport != "tcp" && o.RTSPTransport != "udp" {
			options["rtsp_transport"], options["rtsp_flags"] = "tcp+udp", "prefer_tcp"
		}
	}
	maps.Copy(options, o.FFmpeg)
	return target, options
}

func checkFile(path string) error {
	file, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && location.IsMistypedURL(path):
		return failure.New(failure.NotFound, "no such file or directory; a URL starts like rtsp://")
	case err != nil:
		return explainFile(errors.Unwrap(err)) // the caller names the source
	case file.IsDir():
		return failure.New(failure.NoVideo, "it is a folder, not a video; for its pictures, add a pattern such as /*.jpg")
	case file.Mode().IsRegular() && file.Size() == 0:
		return failure.New(failure.NoVideo, "the file is empty")
	default:
		return nil
	}
}

func explainFile(err error) error { return cmp.Or(failure.OfSystem(err), err) }
