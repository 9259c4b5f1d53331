package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"bytes"
	"slices"
)

// coding is what the headers of a packet say of its frame.
type coding struct {
	role
	// place sorts frames into display order: by their GOP, and then within it. Timestamps may be missing, or lie.
	place  [2]int
	starts bool
	// isKeyframe means that it can be decoded alone, and recovers that it begins an intra refresh.
	isKeyframe, recovers bool
	// opensFrame is true of a field whose partner may be the next packet. That one completes it, and counts as blank.
	opensFrame, completes bool
	// odd means that it may give no frame or several, as a field, a hidden frame or one of DivX's packed B-frames does.
	odd bool
}

// The codecs that reorder frames in a way that FFmpeg's parsers show.
var reordering = []string{"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}

// codingReader follows the packets of one track.
type codingReader struct {
	*ear
	roleReader
	parser     *C.AVCodecParserContext
	context    *C.AVCodecContext
	gop, count int
	openField  C.enum_AVPictureStructure
}

func newCodingReader(t *track, e *ear) *codingReader {
	r := &codingReader{ear: e, roleReader: newRoleReader(t)}
	if slices.Contains(reordering, r.name) {
		r.parser, r.context = C.av_parser_init(C.int(t.codec.codec_id)), C.avcodec_alloc_context3(nil)
		C.avcodec_parameters_to_context(r.context, t.codec)
	}
	if r.parser != nil {
		r.parser.flags |= C.PARSER_FLAG_COMPLETE_FRAMES
	}
	return r
}

func (r *codingReader) free() {
	if r == nil {
		return
	}
	context := r.context
	C.av_parser_close(r.parser)
	C.avcodec_free_context(&context)
}

func (r *codingReader) read(p *packet) coding {
	c := coding{role: r.roleReader.read(p), starts: p.flags&C.AV_PKT_FLAG_KEY != 0}
	if r.parser == nil {
		r.count++
		c.place[1], c.odd = r.count, !r.isPictures && r.name != "vp9" && r.name != "av1" && (r.name != "vp8" || c.blank)
		c.isKeyframe = c.starts || r.isPictures
		return c
	}
	heard := r.listen(func() {
		var data *C.uint8_t
		var size C.int
		C.av_parser_parse2(r.parser, r.context, &data, &size, p.avPacket.data, p.size, p.pts, p.dts, p.pos)
	})
	// A recovery point of an intra refresh is flagged as a keyframe too, and some files flag every packet.
	isIntra, structure := r.parser.pict_type == C.AV_PICTURE_TYPE_I, r.parser.picture_structure
	isField := structure == C.AV_PICTURE_STRUCTURE_TOP_FIELD || structure == C.AV_PICTURE_STRUCTURE_BOTTOM_FIELD
	c.odd = heard.firstError != "" || isField
	if isField && r.name == "h264" { // the others' packets are whole frames, or come out as such
		c.completes = r.openField != 0 && r.openField != structure
		c.opensFrame, c.blank = !c.completes, c.blank || c.completes
	}
	if r.openField = 0; c.opensFrame {
		r.openField = structure
	}
	c.isKeyframe, c.recovers = c.starts && isIntra && !c.completes, c.starts && !isIntra && !c.completes && r.parser.key_frame == 1
	if r.name == "h264" || r.name == "hevc" {
		r.gop += bit(r.parser.key_frame == 1 && !c.completes || p.broken) // a keyframe may be among what was lost
		c.place, c.starts = [2]int{r.gop, int(r.parser.output_picture_number)}, c.starts && isIntra && r.parser.key_frame == 1
		return c
	}
	// A B-frame is shown just before the last frame that is none.
	isB := r.parser.pict_type == C.AV_PICTURE_TYPE_B
	r.count += 2 * bit(!isB)
	c.place[1], c.starts = r.count-bit(isB), c.starts && isIntra
	if r.name == "mpeg4" {
		const longestUncoded = 8
		_, coded, _ := bytes.Cut(p.data(), mpeg4Picture)
		isUncoded := len(coded) <= longestUncoded
		c.odd, c.starts = c.odd || isUncoded || bytes.Contains(coded, mpeg4Picture), c.starts && !isUncoded
		c.isKeyframe = c.starts
	}
	return c
}
