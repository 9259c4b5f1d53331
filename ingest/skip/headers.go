package skip

import (
	"cmp"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// Place sorts frames into display order. Timestamps may be missing, or lie.
type Place struct{ gop, order int }

// Compare is negative if p is shown first.
func (p Place) Compare(q Place) int { return cmp.Or(p.gop-q.gop, p.order-q.order) }

// Header is what the headers of a packet say of its frame.
type Header struct {
	nal.Role
	Place  Place
	Starts bool // a GOP
	// Odd means that it may give no frame or several, as a field, a hidden frame or one of DivX's packed B-frames does.
	Odd bool

	// isKeyframe means that it can be decoded alone, and recovers that it begins an intra refresh.
	isKeyframe, recovers bool
	// opensFrame is true of a field whose partner may be the next packet. That one completes it, and counts as blank.
	opensFrame, completes bool
}

// The codecs that reorder frames in a way that FFmpeg's parsers show.
var reordering = []string{nal.H264, nal.H265, nal.MPEG1, nal.MPEG2, nal.MPEG4}

// HeaderReader follows the packets of one track. Its holder must free it.
type HeaderReader struct {
	track     *av.Track
	log       av.LogCapture
	units     *nal.Reader
	parser    *av.Parser
	last      Place
	openField int
}

// NewHeaderReader must then be given each packet.
func NewHeaderReader(t *av.Track, log av.LogCapture) *HeaderReader {
	r := &HeaderReader{track: t, log: log, units: t.NewReader()}
	if slices.Contains(reordering, t.Codec) {
		r.parser = av.NewParser(t)
	}
	return r
}

// Free frees the parser.
func (r *HeaderReader) Free() { r.parser.Free() }

// Read takes the next packet.
func (r *HeaderReader) Read(p *av.Packet) Header {
	h, codec := Header{Role: p.Role(r.units), Starts: p.Is(av.Key)}, r.track.Codec
	if r.parser == nil {
		r.last.order++
		h.Place = r.last
		h.Odd = !r.track.IntraOnly && codec != nal.VP9 && codec != nal.AV1 && (codec != nal.VP8 || h.Blank)
		h.isKeyframe = h.Starts || r.track.IntraOnly
		return h
	}
	var picture av.Picture
	logged, _ := r.log.During(func() error {
		picture = r.parser.Parse(p)
		return nil
	})
	h.Odd = logged.FirstError != "" || picture.Field != 0
	if picture.Field != 0 && codec == nal.H264 { // the others' packets are whole frames, or come out as such
		h.completes = r.openField != 0 && r.openField != picture.Field
		h.opensFrame, h.Blank = !h.completes, h.Blank || h.completes
	}
	r.openField = 0
	if h.opensFrame {
		r.openField = picture.Field
	}
	// A recovery point of an intra refresh is flagged as a keyframe too, and some files flag every packet.
	h.recovers = h.Starts && !picture.Intra && !h.completes && picture.Key
	h.Starts = h.Starts && picture.Intra
	h.isKeyframe = h.Starts && !h.completes
	if nal.HasUnits(codec) {
		if picture.Key && !h.completes || p.Gap.Broken { // a keyframe may be among what was lost
			r.last.gop++
		}
		h.Place = Place{r.last.gop, picture.Order}
		h.Starts = h.Starts && picture.Key
		return h
	}
	if picture.Bidirectional { // it is shown just before the last frame that is none
		h.Place.order = r.last.order - 1
	} else {
		r.last.order += 2
		h.Place = r.last
	}
	if codec == nal.MPEG4 {
		const longestUncoded = 8
		coded, isPacked := nal.MPEG4Picture(p.Data())
		isUncoded := len(coded) <= longestUncoded
		h.Odd = h.Odd || isUncoded || isPacked
		h.Starts = h.Starts && !isUncoded
		h.isKeyframe = h.Starts
	}
	return h
}
