package ingest

// #include <libavformat/avformat.h>
import "C"

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/location"
)

const devicePollInterval = 2 * time.Millisecond

// errSegmentCut has a live playlist opened again, which fetches the segment anew.
var errSegmentCut = failf(disconnected, "a segment ended too soon")

// demuxer is an input that FFmpeg reads.
type demuxer struct {
	container
	*ear
	losses
	stream   *C.AVStream
	live     bool
	isLossy  bool // it comes by UDP
	isRemote bool
	scouted  []*packet // read ahead
	framing  roleReader
}

func (c connection) openFFmpeg(ctx context.Context) (input, track, error) {
	queue := newBacklog(ctx, c.options.Lossless)
	d := &demuxer{ear: c.ear, isLossy: c.where.URL != nil && slices.Contains([]string{"udp", "rtp"}, c.where.URL.Scheme)}
	d.dts, d.isRemote = C.AV_NOPTS_VALUE, c.where.URL != nil
	var err error
	heard := c.listen(func() {
		// A device's header says all, and FFmpeg would spin until its first frame.
		if d.container, err = c.openContainer(queue.ctx); err == nil && c.where.Kind != location.Camera {
			err = d.examine(c.seemsLive(&d.container))
		}
	})
	var t track
	heard.cutShort = heard.cutShort || err == nil && d.lostSegment()
	if d.hear(heard); err == nil && heard.cutShort && d.isPlaylist() && c.seemsLive(&d.container) {
		err = errSegmentCut
	}
	if err == nil && heard.playlistLost {
		err = errDisconnected
	}
	if err == nil {
		t, err = d.pick(c.options.Track, c.seemsLive(&d.container))
	}
	if err == nil {
		err = d.checkSize(heard)
	}
	if err != nil {
		d.close()
		queue.close()
		if c.where.Kind != location.File && c.where.Kind != location.Web && (errors.Is(err, errEnd) || errors.Is(err, errIO) && heard.firstError == "") {
			return nil, t, errDisconnected
		}
		return nil, t, heard.explain(err)
	}
	d.describe(&t)
	d.framing = newRoleReader(&t)
	d.live = c.seemsLive(&d.container)
	t.live, t.bursty = d.live, d.isPlaylist() || c.where.Kind == location.Generated || c.where.Kind == location.File && d.hasSize()
	t.stored = !t.live && (d.hasSize() || d.isPlaylist())
	// Many JPEG cameras are opened as a sequence of pictures, to which FFmpeg gives 25 frames a second.
	t.clockless = t.clockless || t.live && strings.HasSuffix(d.name(), "_pipe")
	if !t.live || t.bursty {
		return d, t, nil
	}
	queue.drain(d)
	return queue, t, nil
}

func (d *demuxer) checkSize(heard hearing) error {
	if codec := d.stream.codecpar; codec.width > 0 {
		return checkSize(int(codec.width), int(codec.height))
	}
	return heard.tooLarge
}

func (c connection) seemsLive(b *container) bool {
	if c.where.Kind != location.Web {
		return c.isLive(c.where.SeemsLive())
	}
	// A fragmented MP4 lists no frames, and seems as long as its first fragment.
	endless := b.format.duration <= 0 || strings.Contains(b.name(), "mp4") && len(b.streams()) > 0 && b.streams()[0].nb_frames == 0
	return c.isLive(endless && (b.isPlaylist() || !b.hasSize()))
}

func (b *container) isPlaylist() bool { return b.name() == "hls" || b.name() == "dash" }

func (d *demuxer) describe(t *track) {
	t.codec = C.avcodec_parameters_alloc()
	C.avcodec_parameters_copy(t.codec, d.stream.codecpar)
	t.decoderOptions, t.timeBase, t.pixelAspect = d.unused, d.stream.time_base, d.stream.sample_aspect_ratio
	t.frameRate = ratio(C.av_guess_frame_rate(d.format, d.stream, nil))
	t.duration = time.Duration(max(d.format.duration, 0)) * time.Microsecond
	t.carrier, t.playlist = C.GoString(d.format.iformat.long_name), d.isPlaylist()
	t.clockless = d.name() == "mpjpeg" || d.format.iformat.flags&C.AVFMT_NOTIMESTAMPS != 0
}

// next returns a packet of any stream that is not discarded.
func (d *demuxer) next() (*packet, error) {
	p := &packet{avPacket: C.av_packet_alloc()}
	for {
		var err error
		heard := d.listen(func() { err = errorOf(C.av_read_frame(d.format, p.avPacket)) })
		heard.cutShort = d.lostSegment() || heard.cutShort
		if d.hear(heard); heard.packetsLost {
			p.flags |= C.AV_PKT_FLAG_CORRUPT
		}
		if heard.restarted {
			p.free()
			return nil, failf(disconnected, "the playlist has begun again")
		}
		if heard.cutShort && d.live && d.isPlaylist() {
			p.free()
			return nil, errSegmentCut
		}
		if heard.playlistLost || err == nil && d.live && d.isPlaylist() && streamdInterrupted(C.uintptr_t(d.ctx)) != 0 {
			p.free()
			return nil, errDisconnected
		}
		if errors.Is(err, errAgain) && streamdInterrupted(C.uintptr_t(d.ctx)) == 0 {
			time.Sleep(devicePollInterval)
			continue
		}
		if err == nil {
			p.codec, p.arrival = d.streams()[p.stream_index].codecpar.codec_id, time.Now()
			if strings.Contains(d.name(), "v4l2") { // the device's own buffers vanish when it closes
				p.copyData()
			}
			return p, nil
		}
		p.free()
		switch {
		case errors.Is(err, errEnd), errors.Is(err, errIO) && d.unsizedEnd:
			return nil, d.ending()
		case d.live && (errors.Is(err, errIO) || errors.Is(err, errInvalidData)):
			return nil, errDisconnected
		case errors.Is(err, errInvalidData):
			return nil, err
		default:
			return nil, heard.explain(err)
		}
	}
}

// peek returns a packet of the video that is still to be read.
func (d *demuxer) peek(n int) (*packet, error) {
	for i := 0; ; {
		if i == len(d.scouted) {
			p, err := d.next()
			if err != nil {
				return nil, err
			}
			d.scouted = append(d.scouted, p)
		}
		switch p := d.scouted[i]; {
		case p.stream_index != d.stream.index || p.size == 0:
			p.free()
			d.scouted = slices.Delete(d.scouted, i, i+1)
		case i == n:
			return p, nil
		default:
			i++
		}
	}
}

func (d *demuxer) read() (*packet, error) {
	p, err := d.peek(0)
	if err != nil {
		return nil, err
	}
	d.scouted = slices.Delete(d.scouted, 0, 1)
	d.markLosses(p)
	if d.mayEndCutSegment(p) {
		p.flags |= C.AV_PKT_FLAG_CORRUPT
	}
	if (!d.live || !d.isRemote) && d.isZeroed(p) { // a camera has no bad sectors
		p.zeroed = true
		p.flags |= C.AV_PKT_FLAG_CORRUPT
	}
	if start := d.format.start_time_realtime; d.name() == "rtsp" && start > 0 && p.pts != C.AV_NOPTS_VALUE {
		p.cameraTime = time.UnixMicro(int64(start + C.av_rescale_q(p.pts, d.stream.time_base, C.AVRational{1, C.AV_TIME_BASE})))
	}
	return p, nil
}

func (d *demuxer) close() {
	for _, p := range d.scouted {
		p.free()
	}
	d.listen(d.container.close)
}
