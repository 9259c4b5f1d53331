package ingest

// #include <libavformat/avformat.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/streamd-io/streamd/tensor"
)

// maxPackets is a week at 25 frames a second.
const maxPackets = 1 << 24

// listedPacket is what is known of a packet without decoding it.
type listedPacket struct {
	coding
	pts, dts, position int64
	sum                uint32
	hidden             bool // by an edit list
}

// listing is all the packets of a file's video.
type listing struct {
	track
	*Index
	packets []listedPacket
	// changesAt is the first packet that brings the decoder something, such as a palette, that a seek would lose.
	changesAt  int
	isPictures bool // whose own tags may turn them
}

// Index reads a file's packets, and fails if they show damage. It decodes only where they do not tell which frames
// come out: the first of a series of pictures, up to the first keyframe of a file that begins without one,
// and all of a file with, say, packed B-frames.
func (s *Source) Index(ctx context.Context) (*Index, error) {
	l, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(l.packets, func(p listedPacket) bool { return p.starts })
	counted := l.count(first)
	switch l.skippable = counted != nil; {
	case counted == nil:
		l.frames, err = s.decodeOrder(ctx, l, -1)
	case first == 0 && counted[0].packet == 0 && !l.isPictures:
		l.frames = counted
	default:
		l.frames, err = s.decodeOrder(ctx, l, first)
		l.frames = append(l.frames, counted[slices.IndexFunc(counted, func(f indexedFrame) bool { return f.packet == first }):]...)
	}
	if err != nil {
		return nil, err
	}
	if l.frames = slices.DeleteFunc(l.frames, func(f indexedFrame) bool { return l.packets[f.packet].hidden }); len(l.frames) == 0 {
		return nil, errNoPicture
	}
	for i := 0; l.clockless && i < len(l.frames); i++ {
		l.frames[i].pts = time.Duration(math.Round(float64(i) * l.period()))
	}
	l.findStarts()
	return l.Index, nil
}

func (s *Source) list(ctx context.Context) (*listing, error) {
	c, err := s.newConnection()
	if err != nil {
		return nil, err
	}
	in, t, err := c.openFFmpeg(ctx)
	if err != nil {
		return nil, err
	}
	defer in.close()
	defer t.free()
	d, isFile := in.(*demuxer)
	if !isFile || t.live {
		return nil, failf(unsupported, "it is live, and only a file has an index")
	}
	if C.avcodec_find_decoder(t.codec.codec_id) == nil {
		return nil, errNoDecoder(t.codec.codec_id)
	}
	l := &listing{track: t, Index: describeIndex(d, &t), changesAt: maxPackets}
	reader := newCodingReader(&t, c.ear)
	defer reader.free()
	l.isPictures = reader.isPictures
	for hasBegun := false; ctx.Err() == nil; {
		p, err := d.read()
		if errors.Is(err, io.EOF) {
			return l, nil
		}
		if err == nil {
			if p.zeroed || hasBegun && (p.isCorrupt() || p.broken) {
				err = p.harm()
			}
			l.add(p, reader.read(p))
			hasBegun = hasBegun || l.packets[len(l.packets)-1].starts
			p.free()
		}
		if err != nil {
			return nil, cmp.Or(ctx.Err(), failf(damaged, "the file is damaged or cut short, after %d frames: %w", len(l.packets), err))
		}
		if len(l.packets) == maxPackets {
			return nil, failf(overLimit, "it is over the limit of %d frames for an index; cut it into parts", maxPackets)
		}
	}
	return nil, ctx.Err()
}

func describeIndex(d *demuxer, t *track) *Index {
	codec := t.codec
	x := &Index{stream: int(d.stream.index), delay: int(codec.video_delay), format: tensor.Format{Width: int(codec.width), Height: int(codec.height)}}
	if side := C.av_packet_side_data_get(codec.coded_side_data, codec.nb_coded_side_data, C.AV_PKT_DATA_DISPLAYMATRIX); side != nil {
		x.format.Orientation = orientationOf(side.data, side.size)
	}
	if aspect := cmp.Or(ratio(t.pixelAspect), ratio(codec.sample_aspect_ratio)); aspect != 1 {
		x.format.PixelAspect = aspect
	}
	header := unsafe.Slice((*byte)(codec.extradata), codec.extradata_size)
	x.sum = crc32.ChecksumIEEE(fmt.Append(nil, header, codec.color_space, codec.color_range))
	return x
}

func (l *listing) add(p *packet, c coding) {
	for _, side := range unsafe.Slice(p.side_data, p.side_data_elems) {
		if changesDecoder(side) {
			l.changesAt = min(l.changesAt, len(l.packets))
		}
	}
	listed := listedPacket{c, int64(p.pts), int64(p.dts), int64(p.pos), crc32.ChecksumIEEE(p.data()), p.flags&C.AV_PKT_FLAG_DISCARD != 0}
	l.packets, l.sizes = append(l.packets, listed), append(l.sizes, int32(p.size))
	l.sum = crc32.Update(l.sum, crc32.IEEETable, fmt.Append(nil, listed.sum))
}

// count returns a frame for each packet from the first keyframe on, in display order, or nil if only decoding can tell them.
func (l *listing) count(first int) (frames []indexedFrame) {
	if first < 0 || len(l.packets) == 1 || l.format.Width <= 0 || l.format.Height <= 0 { // a picture's own tags may turn it
		return nil
	}
	packets := l.packets[first:]
	if slices.ContainsFunc(packets, func(p listedPacket) bool { return p.odd }) {
		return nil
	}
	for i := range packets {
		frames = append(frames, indexedFrame{packet: first + i})
	}
	place := func(f indexedFrame) []int { return l.packets[f.packet].place[:] }
	slices.SortStableFunc(frames, func(a, b indexedFrame) int { return slices.Compare(place(a), place(b)) })
	if l.clockless {
		return frames
	}
	hasPTS := !slices.ContainsFunc(packets, func(p listedPacket) bool { return p.pts == C.AV_NOPTS_VALUE })
	last := time.Duration(math.MinInt64)
	for i := range frames {
		frame := &frames[i]
		switch trigger := i + l.delay; {
		case hasPTS:
			frame.pts = l.nanoseconds(l.packets[frame.packet].pts)
		case trigger >= len(packets) && i > 0:
			frame.pts = frames[i-1].pts + time.Duration(l.period())
		case trigger < len(packets) && packets[trigger].dts != C.AV_NOPTS_VALUE:
			// As in AVI. A frame takes the time of the packet that pushes it out of the decoder.
			frame.pts = l.nanoseconds(packets[trigger].dts)
		default:
			return nil
		}
		if l.packets[frame.packet].hidden {
			continue
		}
		if frame.pts <= last { // a seam, a frame that is never shown, or times that belie the order
			return nil
		}
		last = frame.pts
	}
	return frames
}

// decodeOrder plays the file, and returns the frames that come before that of a packet.
func (s *Source) decodeOrder(ctx context.Context, l *listing, until int) (frames []indexedFrame, err error) {
	playing, stop := context.WithCancel(ctx)
	defer stop()
	once := *s
	once.options.Wanted, once.options.NVDEC = func(int64, time.Duration) bool { return false }, nil
	once.options.Due, once.options.KeyframesOnly = nil, false
	p := &playback{Source: &once}
	p.inspect = func(f *C.AVFrame, _ time.Duration) {
		packet := int(p.noteOf(f).serial - 1)
		if len(frames) == 0 {
			format, _ := describe(f, C.enum_AVPixelFormat(f.format))
			l.format = tensor.Format{Width: format.Width, Height: format.Height, Orientation: format.Orientation, PixelAspect: format.PixelAspect}
		}
		if until >= 0 && packet >= until && !l.leads(packet, until) {
			stop()
		}
		if playing.Err() == nil && packet < len(l.packets) {
			frames = append(frames, indexedFrame{packet, p.timeline.last})
		}
	}
	if err = once.play(playing, p); playing.Err() != nil {
		err = ctx.Err()
	}
	return frames, cmp.Or(err, checkSize(l.format.Width, l.format.Height))
}

// leads reports whether a packet's frame is shown before a keyframe's.
func (l *listing) leads(packet, keyframe int) bool {
	return comparePlaces(l.packets[packet].place, l.packets[keyframe].place) < 0
}

func (l *listing) findStarts() {
	add := func(packet, frame int) {
		p := &l.packets[packet]
		l.starts = append(l.starts, start{packet, frame, p.position, seekTime(p.pts, p.dts), p.sum})
	}
	add(0, 0)
	for i, frame := range l.frames {
		if l.packets[frame.packet].starts && frame.packet > l.starts[len(l.starts)-1].packet && frame.packet < l.changesAt {
			add(frame.packet, i)
		}
		// A keyframe is no start if a frame that is shown after it was decoded before it.
		for latest := len(l.starts) - 1; l.starts[latest].packet > frame.packet; latest-- {
			l.starts = l.starts[:latest]
		}
	}
}

func seekTime(pts, dts int64) int64 {
	if pts == C.AV_NOPTS_VALUE {
		return dts
	}
	return pts
}
