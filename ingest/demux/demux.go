package demux

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/ingest/nal"
)

const devicePollInterval = 2 * time.Millisecond

// errSegmentCut has a live playlist opened again, which fetches the segment anew.
var errSegmentCut = failure.New(failure.Disconnected, "a segment ended too soon")

// Demuxer is an input that FFmpeg reads.
type Demuxer struct {
	ctx       context.Context
	options   Options
	container *av.Container
	gateway   *gateway.Session
	refusal   error             // of a server that a playlist names, which ends the reading
	unused    map[string]string // of the user's options
	stream    av.Stream
	track     *av.Track // the caller's to free
	units     *nal.Reader
	live      bool
	ahead     []*av.Packet // read, and not yet handed out
	losses    losses
	end       fileEnd
	following *following // nil unless it is a live file
}

func newDemuxer(ctx context.Context, o Options) *Demuxer {
	return &Demuxer{ctx: ctx, options: o, container: av.NewContainer(ctx), losses: losses{dts: av.NoTime}}
}

func (d *Demuxer) isPlaylist() bool { return d.container.Name == "hls" || d.container.Name == "dash" }

// Stream returns the video's number among all the container's streams.
func (d *Demuxer) Stream() int { return d.stream.Index() }

// HasTrueTimes reports whether a packet has the same timestamps after a jump.
func (d *Demuxer) HasTrueTimes() bool { return d.container.HasTrueTimes() }

// next returns a packet of any stream that is not discarded.
func (d *Demuxer) next() (*av.Packet, error) {
	for d.end.verdict == nil {
		var p *av.Packet
		logged, err := d.options.Log.During(func() (err error) {
			p, err = d.container.Read()
			return err
		})
		logged.CutShort = d.container.TakeCut() || logged.CutShort
		d.losses.note(logged)
		unreached := d.gateway.TakeFailure()
		if isRefusal(unreached) {
			d.refusal = unreached
		}
		if broken := d.playlistFault(logged, err); broken != nil {
			if err == nil {
				p.Free()
			}
			return nil, broken
		}
		d.losses.rtpLost = d.losses.rtpLost || logged.PacketsLost
		switch {
		case err == nil:
			if d.losses.rtpLost {
				p.Mark(av.Corrupt)
			}
			d.losses.rtpLost = false
			d.noteEnd(p)
			return p, nil
		case errors.Is(err, av.ErrAgain) && d.ctx.Err() == nil:
			time.Sleep(devicePollInterval)
		case errors.Is(err, av.ErrEnd), errors.Is(err, av.ErrIO) && d.losses.unsizedEnd, d.isAtTrailer(err):
			return nil, d.checkEnd(d.ending())
		case d.live && (errors.Is(err, av.ErrIO) || errors.Is(err, av.ErrInvalidData)):
			return nil, failure.ErrDisconnected
		case errors.Is(err, av.ErrInvalidData):
			return nil, err
		default:
			return nil, cmp.Or(unreached, logged.Explain(err))
		}
	}
	return nil, d.end.verdict
}

// isAtTrailer reports whether FFmpeg has taken a multipart file's last boundary for a broken frame.
func (d *Demuxer) isAtTrailer(readErr error) bool {
	return d.container.Name == "mpjpeg" && errors.Is(readErr, av.ErrInvalidData) && d.container.AtEnd()
}

// playlistFault returns why a read must not be trusted, though FFmpeg would go on.
func (d *Demuxer) playlistFault(logged av.Logged, readErr error) error {
	switch isLive := d.live && d.isPlaylist(); {
	case d.refusal != nil:
		return d.refusal
	case logged.Restarted:
		return failure.New(failure.Disconnected, "the playlist has begun again")
	case logged.CutShort && isLive:
		return errSegmentCut
	case logged.PlaylistLost, readErr == nil && isLive && d.ctx.Err() != nil:
		return failure.ErrDisconnected
	default:
		return nil
	}
}

// Peek lends a packet of the video that is still to be read. The next is number 0.
func (d *Demuxer) Peek(n int) (*av.Packet, error) {
	for i := 0; ; {
		if i == len(d.ahead) {
			p, err := d.next()
			if err != nil {
				return nil, err
			}
			d.ahead = append(d.ahead, p)
		}
		switch p := d.ahead[i]; {
		case p.StreamIndex() != d.stream.Index() || p.Size() == 0:
			p.Free()
			d.ahead = slices.Delete(d.ahead, i, i+1)
		case i == n:
			return p, nil
		default:
			i++
		}
	}
}

func (d *Demuxer) pop() (*av.Packet, error) {
	p, err := d.Peek(0)
	if err == nil {
		d.ahead = slices.Delete(d.ahead, 0, 1)
	}
	return p, err
}

// Read marks the damage that it finds.
func (d *Demuxer) Read() (*av.Packet, error) {
	if d.isFollowing() {
		return d.readFollowed()
	}
	return d.readMarked()
}

func (d *Demuxer) readMarked() (*av.Packet, error) {
	p, err := d.pop()
	if err != nil {
		return nil, err
	}
	if p.IsEncrypted() {
		p.Free()
		return nil, errEncrypted
	}
	d.markLosses(p)
	if d.mayEndCutSegment(p) {
		p.Mark(av.Corrupt)
	}
	if (!d.live || d.options.URL == nil) && d.isZeroed(p) { // a camera has no bad sectors
		p.Zeroed = true
		p.Mark(av.Corrupt)
	}
	return p, nil
}

// ReadSound is Read for a file that is known to be sound, in which a jump would look like a loss.
func (d *Demuxer) ReadSound() (*av.Packet, error) {
	p, err := d.pop()
	if err == nil {
		d.losses = losses{}
		p.Unmark(av.Corrupt)
	}
	return p, err
}

// Jump seeks towards the packet with this time and position.
func (d *Demuxer) Jump(ticks, position int64) error {
	d.forgetAhead()
	d.end.verdict = nil
	_, err := d.options.Log.During(func() error { return d.container.Jump(d.Stream(), ticks, position) })
	return err
}

func (d *Demuxer) forgetAhead() {
	for _, p := range d.ahead {
		p.Free()
	}
	d.ahead = nil
}

// Close leaves the track.
func (d *Demuxer) Close() {
	d.forgetAhead()
	_, _ = d.options.Log.During(func() error {
		d.container.Close()
		return nil
	})
	d.gateway.Close()
}
