package demux

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/ingest/mjpeg"
)

// webAnswer is one whose first bytes have been looked at.
type webAnswer struct {
	*av.Answer
	head []byte
	form mjpeg.Form
	size int64 // not above 0 if unknown
}

func (a *webAnswer) isSnapshot() bool { return a.form == mjpeg.Bare && a.size > 0 }

// readHead reads on until it has enough. A failure is left to whoever reads next.
func (a *webAnswer) readHead(isEnough func() bool) {
	for len(a.head) < av.RewindBytes && !isEnough() {
		a.head = slices.Grow(a.head, av.RewindBytes-len(a.head))
		n, err := a.Read(a.head[len(a.head):av.RewindBytes])
		a.head = a.head[:len(a.head)+n]
		if err != nil {
			return
		}
	}
}

func (o Options) mayBeJPEGs() bool {
	isHTTP := o.URL != nil && (o.URL.Scheme == "http" || o.URL.Scheme == "https")
	return isHTTP && o.IsLive(true) && !o.listens() && o.FFmpeg[av.FormatOption] == ""
}

func (d *Demuxer) fetch(target string, options map[string]string) (*webAnswer, error) {
	answer, err := d.container.Fetch(target, options)
	if errors.Is(err, av.ErrEnd) {
		return nil, failure.ErrDisconnected
	}
	if err != nil {
		return nil, err
	}
	a := &webAnswer{Answer: answer, size: answer.Size()}
	isMultipart := d.gateway.IsMultipart()
	if isMultipart && a.size > mjpeg.MaxPictureBytes { // some cameras make a length up
		a.size = 0
	}
	if isMultipart && a.size <= 0 { // it may begin with a part that is no picture, or with nothing for a while
		a.form = mjpeg.Multipart
	}
	a.readHead(func() bool {
		if a.form == mjpeg.Undecided {
			a.form = mjpeg.Sniff(a.head)
		}
		return a.form != mjpeg.Undecided
	})
	return a, nil
}

// openWeb returns the input for a camera that sends JPEGs. Any other answer goes to FFmpeg's demuxers.
func (d *Demuxer) openWeb() (*jpegs, error) {
	target, options, err := d.prepare()
	if err != nil {
		return nil, err
	}
	given := maps.Clone(options)
	fetch := func() (*webAnswer, error) { return d.fetch(target, given) }
	a, err := fetch()
	if err != nil {
		return nil, err
	}
	isStream := a.size <= 0 && (a.form == mjpeg.Bare || a.form == mjpeg.Multipart)
	if isStream || a.isSnapshot() && d.isPolled(a, fetch) {
		if err := failure.CheckTrack(d.options.Track, 1); err != nil {
			a.Close()
			return nil, err
		}
		return newJPEGs(d, a, fetch), nil
	}
	defer a.Close()
	if err := d.container.Adopt(a.Answer); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(a.head, []byte("#EXTM3U")) && bytes.Contains(a.head, []byte("#EXT-X-")) {
		options[av.FormatOption] = "hls" // FFmpeg would go by its name and its stated type
	}
	err = d.readHeader(target, options)
	maps.DeleteFunc(d.unused, func(name, _ string) bool { return isTaken(name, given, a.Unused) })
	return nil, err
}

func isTaken(option string, given, unused map[string]string) bool {
	_, isGiven := given[option]
	_, isLeft := unused[option]
	return isGiven && !isLeft
}

// isPolled tells a camera's snapshot from a plain picture, or from a recording that is a row of pictures.
func (d *Demuxer) isPolled(a *webAnswer, fetch func() (*webAnswer, error)) bool {
	o := d.options
	switch extension := strings.ToLower(path.Ext(o.URL.Path)); {
	case extension == ".mjpg", extension == ".mjpeg", a.size > mjpeg.MaxPictureBytes:
		return false
	case o.Live != nil, o.Loop:
		return true
	case d.gateway.Origin() != gateway.Unknown:
		return d.gateway.Origin() == gateway.Generated
	case o.Rate > 0, o.SeemsLive():
		return true
	}
	never := func() bool { return false }
	a.readHead(never)
	second, err := fetch()
	if err != nil {
		_ = d.gateway.TakeFailure()
		return false
	}
	defer second.Close()
	second.readHead(never)
	return second.isSnapshot() && (second.size != a.size || !bytes.Equal(second.head, a.head))
}

// explainOpening knows the failure of a playlist whose segment the opener does not allow.
func explainOpening(logged av.Logged, err error) error {
	if logged.FormatRefused {
		return failure.ErrNotSegment
	}
	err = logged.Explain(err)
	if logged.SetUp && failure.Reason(err) == failure.Refused {
		return playError{err}
	}
	return err
}

// readAhead keeps a live playlist's demuxer at the newest segment, while its frames are played at their own pace.
// At that pace it would still be in a segment when a short playlist drops it, and FFmpeg then skips the next.
func readAhead(queue *Backlog, d *Demuxer) Input {
	queue.waits = true
	queue.drain(d)
	return struct{ Input }{queue} // what waits here is no sign of a slow decoder
}
