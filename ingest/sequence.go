package ingest

// #include <libavformat/avformat.h>
import "C"

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// sequence is an input of one picture from each file. FFmpeg's own would stop at the first missing number.
type sequence struct {
	connection
	ctx      context.Context
	pictures []string
	place    int
}

func (c connection) openSequence(ctx context.Context) (input, track, error) {
	pictures, err := c.where.Pictures()
	if err != nil {
		return nil, track{}, explainFile(err)
	}
	s := &sequence{connection: c, ctx: ctx, pictures: pictures}
	t := track{of: 1, pictures: pictures, live: c.isLive(false), bursty: true}
	// The first that opens tells the rate, which is an option of FFmpeg's.
	for _, path := range pictures {
		var p *packet
		if p, err = s.load(path, &t); err == nil {
			p.free()
			t.setCodec(p.codec)
			t.carrier, t.clockless = fmt.Sprintf("%d pictures", len(pictures)), false
			t.duration = time.Duration(float64(len(pictures)) * ratio(t.timeBase) * float64(time.Second))
			return s, t, nil
		}
	}
	return nil, t, err
}

// load reads a file's first frame, and describes it if it is given a track.
func (s *sequence) load(path string, t *track) (p *packet, err error) {
	s.where.Path = path
	d := &demuxer{ear: s.ear}
	heard := s.listen(func() { d.container, err = s.openContainer(s.ctx) })
	defer d.close()
	if err == nil && !strings.HasSuffix(d.name(), "_pipe") && !slices.Contains([]string{"image2", "gif", "apng"}, d.name()) {
		err = failf(unsupported, "it is no picture, and a pattern is for pictures; give each video a stream of its own")
	}
	if err == nil {
		_, err = d.pick(s.options.Track, false)
	}
	if err == nil {
		p, err = d.read()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), heard.explain(err))
	}
	if t != nil {
		d.describe(t)
	}
	return p, nil
}

func (s *sequence) read() (*packet, error) {
	if s.place == len(s.pictures) {
		return nil, io.EOF
	}
	s.place++
	p, err := s.load(s.pictures[s.place-1], nil)
	if err != nil {
		return nil, passingError{err}
	}
	p.pts, p.dts, p.duration, p.flags = C.int64_t(s.place-1), C.int64_t(s.place-1), 1, p.flags|C.AV_PKT_FLAG_KEY
	return p, nil
}

func (*sequence) close() {}

// passingError is a frame that cannot be read, after which the next one may.
type passingError struct{ error }
