package demux

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
)

// FrameError is a frame that cannot be read, after which the next one may.
type FrameError struct{ error }

// sequence is an input of one picture from each file. FFmpeg's own would stop at the first missing number.
type sequence struct {
	ctx      context.Context
	options  Options
	pictures []string
	next     int64
}

// OpenSequence returns an input of the pictures that fit a pattern.
func OpenSequence(ctx context.Context, o Options) (Input, *av.Track, error) {
	pictures, err := o.Pictures()
	if err != nil {
		return nil, nil, explainFile(err)
	}
	s := &sequence{ctx: ctx, options: o, pictures: pictures}
	// The first that opens tells the rate, which is an option of FFmpeg's.
	for _, path := range pictures {
		p, t, loadErr := s.load(path)
		if loadErr != nil {
			err = loadErr
			continue
		}
		t.SetCodec(p.Codec)
		p.Free()
		t.Number, t.Of = 0, 1
		t.Live, t.Bursty, t.Clockless = o.IsLive(false), true, false
		t.Pictures = pictures
		t.Carrier = fmt.Sprintf("%d pictures", len(pictures))
		t.Duration = time.Duration(float64(len(pictures)) * t.Tick() * float64(time.Second))
		return s, t, nil
	}
	return nil, nil, err
}

// load reads a file's first frame.
func (s *sequence) load(path string) (*av.Packet, *av.Track, error) {
	s.options.Path = path
	d := newDemuxer(s.ctx, s.options)
	defer d.Close()
	logged, err := s.options.Log.During(d.open)
	var p *av.Packet
	if err == nil {
		p, err = d.readPicture()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", filepath.Base(path), logged.Explain(err))
	}
	return p, d.track, nil
}

func (d *Demuxer) readPicture() (*av.Packet, error) {
	name := d.container.Name
	if d.container.IsHEIF() {
		d.container.MakeGrids()
	} else if !strings.HasSuffix(name, "_pipe") && !slices.Contains([]string{"image2", "gif", "apng"}, name) {
		return nil, failure.New(failure.Unsupported,
			"it is no picture, and a pattern is for pictures; give each video a stream of its own")
	}
	if err := d.pick(false); err != nil {
		return nil, err
	}
	var p *av.Packet
	err := d.takeRate()
	if err == nil {
		p, err = d.Read()
	}
	if err != nil {
		d.track.Free()
	}
	return p, err
}

// takeRate gives HEIF the option framerate, which FFmpeg has only for the other kinds of picture.
func (d *Demuxer) takeRate() error {
	const option, usualRate = "framerate", "25"
	if !d.track.IsGrid() {
		return nil
	}
	delete(d.track.DecoderOptions, option)
	if !d.track.SetRate(cmp.Or(d.options.FFmpeg[option], usualRate)) {
		return failure.New(failure.BadOption, "FFmpeg refuses the value of the option %q", option)
	}
	return nil
}

func (s *sequence) Read() (*av.Packet, error) {
	place := s.next
	if int(place) == len(s.pictures) {
		return nil, io.EOF
	}
	s.next++
	p, t, err := s.load(s.pictures[place])
	if err != nil {
		return nil, FrameError{err}
	}
	t.Free()
	p.SetPts(place)
	p.SetDts(place)
	p.SetDuration(1)
	p.Mark(av.Key)
	return p, nil
}

// Jump makes the picture with this time the next.
func (s *sequence) Jump(ticks, _ int64) error {
	s.next = min(max(ticks, 0), int64(len(s.pictures)))
	return nil
}

func (*sequence) Close() {}
