package demux

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"math"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/mjpeg"
	"github.com/streamd-io/streamd/internal/grace"
)

const (
	// JPEGCarrier is that of an answer that begins with a picture, and may hold no other.
	JPEGCarrier      = "JPEG over HTTP"
	multipartCarrier = "MJPEG over HTTP"
	// defaultPollRate is for a stream with no fps.
	defaultPollRate = 2
)

var errNoSnapshot = failure.New(failure.NoVideo, "the server's answer is no longer a JPEG")

// jpegs is the input of a camera that sends JPEGs over HTTP: many in one answer, or one for each request.
type jpegs struct {
	demuxer *Demuxer // only for its connections
	fetch   func() (*webAnswer, error)
	track   *av.Track // the caller's to free
	scanner mjpeg.Scanner
	answer  *webAnswer
	count   int // of the pictures in that answer

	rate  float64
	first time.Time // when the first picture came
	slot  int64     // which 1/rate since then the answer was asked for in
}

func newJPEGs(d *Demuxer, first *webAnswer, fetch func() (*webAnswer, error)) *jpegs {
	j := &jpegs{demuxer: d, fetch: fetch, rate: cmp.Or(d.options.Rate, defaultPollRate)}
	d.unused = first.Unused
	d.correctUnused()
	maps.DeleteFunc(d.unused, func(name, _ string) bool { // as the demuxers would that this stands in for
		return av.IsDemuxersOption(name, "mpjpeg", "mjpeg", "jpeg_pipe")
	})
	t := av.NewTrack("mjpeg", nil, int(time.Second))
	t.Live, t.Of, t.DecoderOptions, t.Carrier = true, 1, d.unused, multipartCarrier
	if first.form == mjpeg.Bare {
		t.Carrier, t.FrameRate = JPEGCarrier, j.rate
	}
	j.track = t
	j.begin(first)
	return j
}

func (j *jpegs) begin(answer *webAnswer) {
	j.answer, j.count = answer, 0
	j.scanner.Reset(io.MultiReader(bytes.NewReader(answer.head), answer), int(max(answer.size, 0)))
}

func (j *jpegs) Read() (p *av.Packet, err error) {
	d := j.demuxer
	logged, err := d.options.Log.During(func() (err error) {
		p, err = j.next()
		return err
	})
	switch {
	case err == nil:
		return p, nil
	case errors.Is(err, io.EOF), errors.Is(err, av.ErrEnd), errors.Is(err, av.ErrIO):
		return nil, cmp.Or(d.gateway.TakeFailure(), failure.ErrDisconnected)
	default:
		return nil, cmp.Or(d.gateway.TakeFailure(), logged.Explain(err))
	}
}

func (j *jpegs) next() (*av.Packet, error) {
	var picture mjpeg.Picture
	err := io.EOF // a snapshot may have a preview after its end
	if j.count == 0 || !j.answer.isSnapshot() {
		picture, err = j.scanner.Next()
	}
	// The end of an answer of no stated length is an error to FFmpeg.
	hasEnded := errors.Is(err, io.EOF) || errors.Is(err, av.ErrIO)
	if hasEnded && j.count == 1 && j.answer.form == mjpeg.Bare {
		if err = j.poll(); err == nil {
			picture, err = j.scanner.Next()
		}
	}
	if err != nil {
		return nil, err
	}
	j.count++
	p := av.NewPacket("mjpeg", picture.Data)
	p.Mark(av.Key)
	if picture.Cut {
		p.Mark(av.Corrupt)
	}
	j.first = cmp.Or(j.first, p.Arrival)
	// A snapshot has the time at which it was due, so that each 1/fps has one however long the camera takes.
	pts := p.Arrival.UnixNano()
	if j.count == 1 {
		pts = j.due().UnixNano()
	}
	p.SetPts(pts)
	p.SetDts(pts)
	return p, nil
}

func (j *jpegs) due() time.Time {
	return j.first.Add(time.Duration(math.Round(float64(j.slot) / j.rate * float64(time.Second))))
}

// poll asks for the next snapshot when it is due. Those that a slow camera has missed are not made up for.
func (j *jpegs) poll() error {
	j.answer.Close()
	j.slot = max(j.slot+1, int64(time.Since(j.first).Seconds()*j.rate))
	ctx := j.demuxer.ctx
	if grace.Sleep(ctx, time.Until(j.due())); ctx.Err() != nil {
		return ctx.Err()
	}
	answer, err := j.fetch()
	if err != nil {
		return err
	}
	j.begin(answer)
	if answer.form != mjpeg.Bare && answer.form != mjpeg.Multipart {
		return errNoSnapshot
	}
	return nil
}

func (j *jpegs) Close() {
	_, _ = j.demuxer.options.Log.During(func() error {
		j.answer.Close()
		return nil
	})
	j.demuxer.Close()
}
