package demux

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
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

// readMore adds to the head, as far as that can be rewound. A failure is left to whoever reads next.
func (a *webAnswer) readMore() (hasRead bool) {
	if len(a.head) == av.RewindBytes {
		return false
	}
	a.head = slices.Grow(a.head, av.RewindBytes-len(a.head))
	n, _ := a.Read(a.head[len(a.head):av.RewindBytes])
	a.head = a.head[:len(a.head)+n]
	return n > 0
}

// numbered is the place for a number in a row of pictures, each of which FFmpeg asks for by its own URL.
var numbered = regexp.MustCompile(`%0\dd`)

func (o Options) mayBeJPEGs() bool {
	isHTTP := o.URL != nil && (o.URL.Scheme == "http" || o.URL.Scheme == "https")
	isOneURL := isHTTP && !numbered.MatchString(o.URL.EscapedPath())
	return isOneURL && o.IsLive(true) && !o.listens() && o.FFmpeg[av.FormatOption] == ""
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
	for a.form == mjpeg.Undecided && a.readMore() {
		a.form = mjpeg.Sniff(a.head)
	}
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
	if a.form == mjpeg.Multipart && a.size <= 0 || a.form == mjpeg.Bare && d.isCamera(a, fetch) {
		if err := failure.CheckTrack(d.options.Track, 1); err != nil {
			a.Close()
			return nil, err
		}
		return newJPEGs(d, a, fetch), nil
	}
	defer a.Close()
	if a.form == mjpeg.Bare && a.size <= 0 { // FFmpeg would want its length, or take it for endless
		options[av.FormatOption], d.options.Live = "jpeg_pipe", new(false)
	}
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

// explainOpening knows the failure of a playlist whose segment the opener does not allow.
func explainOpening(logged av.Logged, err error) error {
	if logged.FormatRefused {
		return failure.ErrNotSegment
	}
	if lacking := logged.Lacking(); lacking != nil {
		return lacking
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
