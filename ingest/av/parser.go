package av

// #include <libavcodec/avcodec.h>
import "C"

import "github.com/asticode/go-astiav"

// Parser reads the headers of a track's packets, and decodes nothing. Its holder must free it.
type Parser struct {
	parser  *C.AVCodecParserContext
	context *astiav.CodecContext
	data    *C.uint8_t // where it puts results that nothing reads
	size    C.int
}

// Picture is what a parser finds in a packet.
type Picture struct {
	Intra, Bidirectional, Key bool
	Field                     int // which of the two it is, or 0 for a frame
	Order                     int // of display, within its GOP
}

// NewParser returns nil if FFmpeg has none for the codec.
func NewParser(t *Track) *Parser {
	parser := C.av_parser_init(C.int(t.parameters.CodecID()))
	if parser == nil {
		return nil
	}
	parser.flags |= C.PARSER_FLAG_COMPLETE_FRAMES
	p := &Parser{parser: parser, context: astiav.AllocCodecContext(nil)}
	_ = p.context.FromCodecParameters(t.parameters) // only memory can fail it
	return p
}

// Free does nothing to a nil parser.
func (p *Parser) Free() {
	if p != nil {
		C.av_parser_close(p.parser)
		p.context.Free()
	}
}

// Parse takes the next packet. It reports errors only in the log.
func (p *Parser) Parse(packet *Packet) Picture {
	context, in := (*C.AVCodecContext)(p.context.UnsafePointer()), packet.c()
	C.av_parser_parse2(p.parser, context, &p.data, &p.size, in.data, in.size, in.pts, in.dts, in.pos)
	picture := Picture{
		Intra: p.parser.pict_type == C.AV_PICTURE_TYPE_I, Bidirectional: p.parser.pict_type == C.AV_PICTURE_TYPE_B,
		Key: p.parser.key_frame == 1, Order: int(p.parser.output_picture_number),
	}
	if p.parser.picture_structure != C.AV_PICTURE_STRUCTURE_FRAME {
		picture.Field = int(p.parser.picture_structure)
	}
	return picture
}
