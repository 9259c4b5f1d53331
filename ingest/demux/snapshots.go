package demux

import (
	"bytes"
	"path"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/ingest/mjpeg"
	"github.com/streamd-io/streamd/internal/grace"
)

// refreshTime is that of cameras that answer with the last picture that they have made.
const refreshTime = 1100 * time.Millisecond

// isCamera takes an answer that begins with a JPEG. It may also be a plain picture, or a recording.
func (d *Demuxer) isCamera(a *webAnswer, fetch func() (*webAnswer, error)) bool {
	o, origin := d.options, d.gateway.Origin()
	switch extension := strings.ToLower(path.Ext(o.URL.Path)); {
	case extension == ".mjpg", extension == ".mjpeg", a.size > mjpeg.MaxPictureBytes:
		return a.size <= 0
	case o.Live != nil, o.Loop:
		return true
	case a.size <= 0 && (origin != gateway.Stored || o.SeemsLive()): // it may go on for ever
		return true
	case origin == gateway.Stored: // as web frameworks make any answer look
		return (o.Rate > 0 || o.SeemsLive()) && d.changes(a, fetch)
	case o.Rate > 0 && origin != gateway.Replaced:
		return true
	case !o.Lossless && (o.Rate > 0 || o.SeemsLive() || origin == gateway.Generated): // an export of a picture must end
		return true
	default:
		return d.changes(a, fetch)
	}
}

// changes asks again. If another picture comes, that takes the place of the first.
func (d *Demuxer) changes(first *webAnswer, fetch func() (*webAnswer, error)) bool {
	first.fillHead()
	for _, wait := range []time.Duration{0, refreshTime} {
		grace.Sleep(d.ctx, wait)
		next, err := fetch()
		if err != nil {
			_ = d.gateway.TakeFailure()
			return false
		}
		next.fillHead()
		hasChanged := next.form == mjpeg.Bare && (next.size != first.size || !bytes.Equal(next.head, first.head))
		if hasChanged {
			*first, *next = *next, *first
		}
		next.Close()
		if hasChanged {
			return true
		}
	}
	return false
}

func (a *webAnswer) fillHead() {
	for hasRead := true; hasRead; {
		hasRead = a.readMore()
	}
}
