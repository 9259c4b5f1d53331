// Package demux turns a file, a URL or a pattern for pictures into packets of video. It is not for other programs.
package demux

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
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
	queue.drain(d.withTrueSizes())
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
	if logged.WideTables {
		return errWideTables
	}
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
	if o.Local.Bytes != nil {
		o.Local.Bytes.Opened()
	}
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
