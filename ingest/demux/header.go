package demux

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/internal/location"
)

// open reads the header, while the log is captured.
func (d *Demuxer) open() error {
	if d.options.Local.Bytes != nil {
		return d.openBytes(d.options.Local.Bytes)
	}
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
	if o.Kind == location.Generated && strings.Contains(o.Path, "blackdetect_vulkan") { // FFmpeg 8.0 would crash
		return "", nil, failure.New(failure.Unsupported, "a filter graph has no Vulkan device; use blackdetect")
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
	case errors.Is(err, fs.ErrNotExist) && location.Advice(path) != "":
		return failure.New(failure.NotFound, "no such file or directory; %s", location.Advice(path))
	case err != nil:
		return explainFile(errors.Unwrap(err)) // the caller names the source
	case file.IsDir():
		return failure.New(failure.NoVideo, "it is a folder, not a video; for its pictures, add a pattern such as /*.jpg")
	case file.Mode().IsRegular() && file.Size() == 0:
		return errEmpty
	default:
		return nil
	}
}

func explainFile(err error) error { return cmp.Or(failure.OfSystem(err), err) }
