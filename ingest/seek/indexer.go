package seek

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

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/skip"
	"github.com/streamd-io/streamd/tensor"
)

// maxPackets is a week at 25 frames a second.
const maxPackets = 1 << 24

// listedPacket is what is known of a packet without decoding it.
type listedPacket struct {
	skip.Header
	pts, dts, position int64
	sum                uint32
	hidden             bool // by an edit list
}

// listing is all the packets of a file's video.
type listing struct {
	Index
	track   *av.Track
	packets []listedPacket
	// changesAt is the first packet that brings the decoder something, such as a palette, that a seek would lose.
	changesAt int
	isCropped bool
}

// Player plays a file from its start, and shows each frame to a function.
type Player func(ctx context.Context, inspect func(frame av.Frame, tag av.Tag, pts time.Duration)) error

// NewIndex reads a file's packets, and fails if they show damage. It plays the file only where they do not tell which
// frames come out: the first of a series of pictures, up to the first keyframe of a file that begins without one,
// and all of a file with, say, packed B-frames.
func NewIndex(ctx context.Context, o demux.Options, play Player) (*Index, error) {
	l, err := list(ctx, o)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(l.packets, func(p listedPacket) bool { return p.Starts })
	counted := l.count(first)
	l.skippable = counted != nil
	switch {
	case counted == nil:
		err = l.playUntil(ctx, play, -1)
	case first == 0 && counted[0].packet == 0 && l.isFormatStated():
		l.frames = counted
	default:
		err = l.playUntil(ctx, play, first)
		keyframe := slices.IndexFunc(counted, func(f indexedFrame) bool { return f.packet == first })
		l.frames = append(l.frames, counted[keyframe:]...)
	}
	if err != nil {
		return nil, err
	}
	l.frames = slices.DeleteFunc(l.frames, func(f indexedFrame) bool { return l.packets[f.packet].hidden })
	if len(l.frames) == 0 {
		return nil, failure.ErrNoPicture
	}
	for i := 0; l.track.Clockless && i < len(l.frames); i++ {
		l.frames[i].pts = time.Duration(math.Round(float64(i) * l.track.Period()))
	}
	l.findStarts()
	return new(l.Index), nil
}

// isFormatStated is false where only a decoded frame shows it. A picture's own tags may turn it, for one.
func (l *listing) isFormatStated() bool {
	return !l.track.IntraOnly && !l.isCropped && l.turns == nil
}

func list(ctx context.Context, o demux.Options) (*listing, error) {
	in, t, err := demux.OpenContainer(ctx, o)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	defer t.Free()
	d, isFile := in.(*demux.Demuxer)
	if !isFile || t.Live {
		return nil, failure.New(failure.Unsupported, "it is live, and only a file has an index")
	}
	if err := t.CheckCodec(); err != nil {
		return nil, err
	}
	t.AsStored = o.Picture.AsStored
	l := &listing{track: t, changesAt: maxPackets, isCropped: t.IsCropped()}
	l.Index = Index{format: t.Geometry(), stream: d.Stream(), delay: t.Delay(), sum: t.Checksum()}
	headers := skip.NewHeaderReader(t, o.Log)
	defer headers.Free()
	for hasBegun := false; ctx.Err() == nil; {
		p, err := d.Read()
		if errors.Is(err, io.EOF) {
			return l, nil
		}
		if err == nil {
			if p.Zeroed || hasBegun && p.IsDamaged() {
				err = p.Damage()
			}
			header := headers.Read(p)
			hasBegun = hasBegun || header.Starts
			l.add(p, header)
			p.Free()
		}
		if err != nil {
			const message = "the file is damaged or cut short, after %d frames: %w"
			return nil, cmp.Or(ctx.Err(), failure.New(failure.Damaged, message, len(l.packets), err))
		}
		if len(l.packets) == maxPackets {
			const message = "it is over the limit of %d frames for an index; cut it into parts"
			return nil, failure.New(failure.OverLimit, message, maxPackets)
		}
	}
	return nil, ctx.Err()
}

func (l *listing) add(p *av.Packet, header skip.Header) {
	if p.ChangesDecoder() {
		l.changesAt = min(l.changesAt, len(l.packets))
	}
	l.track.Orient(p)
	if p.Orientation != l.orientationAt(len(l.packets)) {
		l.turns = append(l.turns, turn{len(l.packets), p.Orientation})
	}
	sum := crc32.ChecksumIEEE(p.Data())
	l.packets = append(l.packets, listedPacket{header, p.Pts(), p.Dts(), p.Pos(), sum, p.Is(av.Hidden)})
	l.sizes = append(l.sizes, int32(p.Size()))
	l.sum = crc32.Update(l.sum, crc32.IEEETable, fmt.Append(nil, sum))
}

// compare is negative if the first packet's frame is shown before the second's.
func (l *listing) compare(a, b int) int { return l.packets[a].Place.Compare(l.packets[b].Place) }

// count returns a frame for each packet from the first keyframe on, in display order, or nil if only decoding can.
func (l *listing) count(first int) (frames []indexedFrame) {
	if first < 0 || len(l.packets) == 1 || l.format.Width <= 0 || l.format.Height <= 0 {
		return nil
	}
	packets := l.packets[first:]
	if slices.ContainsFunc(packets, func(p listedPacket) bool { return p.Odd }) {
		return nil
	}
	for i := range packets {
		frames = append(frames, indexedFrame{packet: first + i})
	}
	slices.SortStableFunc(frames, func(a, b indexedFrame) int { return l.compare(a.packet, b.packet) })
	if l.track.Clockless {
		return frames
	}
	hasPTS := !slices.ContainsFunc(packets, func(p listedPacket) bool { return p.pts == av.NoTime })
	last := time.Duration(math.MinInt64)
	for i := range frames {
		frame := &frames[i]
		switch trigger := i + l.delay; {
		case hasPTS:
			frame.pts = l.track.Time(l.packets[frame.packet].pts)
		case trigger >= len(packets) && i > 0:
			frame.pts = frames[i-1].pts + time.Duration(l.track.Period())
		case trigger < len(packets) && packets[trigger].dts != av.NoTime:
			// As in AVI. A frame takes the time of the packet that pushes it out of the decoder.
			frame.pts = l.track.Time(packets[trigger].dts)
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

// playUntil lists the frames that come before that of a keyframe's packet, or all for -1.
func (l *listing) playUntil(ctx context.Context, play Player, keyframe int) error {
	playing, stop := context.WithCancel(ctx)
	defer stop()
	err := play(playing, func(frame av.Frame, tag av.Tag, pts time.Duration) {
		if len(l.frames) == 0 {
			f := frame.Format()
			l.format = tensor.Format{Width: f.Width, Height: f.Height, Orientation: f.Orientation, PixelAspect: f.PixelAspect}
		}
		switch packet := int(tag.Serial - 1); {
		case packet >= len(l.packets):
		case keyframe >= 0 && packet >= keyframe && l.compare(packet, keyframe) >= 0:
			stop()
		default:
			l.frames = append(l.frames, indexedFrame{packet, pts})
		}
	})
	if playing.Err() != nil {
		err = ctx.Err()
	}
	return cmp.Or(err, failure.CheckSize(l.format.Width, l.format.Height))
}

func (l *listing) findStarts() {
	add := func(packet, frame int) {
		p := &l.packets[packet]
		l.starts = append(l.starts, start{packet, frame, p.position, seekTime(p.pts, p.dts), p.sum})
	}
	add(0, 0)
	for i, frame := range l.frames {
		if l.packets[frame.packet].Starts && frame.packet > l.starts[len(l.starts)-1].packet && frame.packet < l.changesAt {
			add(frame.packet, i)
		}
		// A keyframe is no start if a frame that is shown after it was decoded before it.
		for latest := len(l.starts) - 1; l.starts[latest].packet > frame.packet; latest-- {
			l.starts = l.starts[:latest]
		}
	}
}

func seekTime(pts, dts int64) int64 {
	if pts == av.NoTime {
		return dts
	}
	return pts
}
