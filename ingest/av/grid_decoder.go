package av

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"errors"
	"image"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
)

var errUnlikeTile = errors.New("it is not of the size or the pixel format that the grid needs")

// decodeGrid returns the whole picture, or none.
func (d *Decoder) decodeGrid(p *Packet) (Frame, error) {
	g, data := p.grid, p.Data()
	picture := Frame{astiav.AllocFrame()}
	for i, t := range g.tiles {
		if err := d.addTile(picture, p, t, data[:t.bytes]); err != nil {
			picture.Free()
			return Frame{}, g.damage(i, err)
		}
		data = data[t.bytes:]
	}
	picture.crop(g.margins)
	picture.setOrientation(g.orientation)
	if ratio(g.aspect) > 0 {
		picture.SetSampleAspectRatio(g.aspect)
	}
	return picture, nil
}

func (d *Decoder) addTile(picture Frame, p *Packet, t tile, data []byte) error {
	shown := t.place.Intersect(image.Rectangle{Max: p.grid.size})
	if shown.Empty() {
		return nil
	}
	decoded, err := d.decodeTile(p, t, data)
	if err != nil {
		return err
	}
	defer decoded.Free()
	if err := d.checkTile(p, t, data); err != nil {
		return err
	}
	if len(p.grid.tiles) == 1 && shown == t.place {
		picture.MoveRef(decoded.Frame)
		return nil
	}
	if picture.Width() == 0 {
		picture.SetWidth(p.grid.size.X)
		picture.SetHeight(p.grid.size.Y)
		picture.SetPixelFormat(decoded.PixelFormat())
		if err := cmp.Or(picture.AllocBuffer(0), errorOf(C.av_frame_copy_props(picture.c(), decoded.c()))); err != nil {
			return err
		}
	}
	if image.Pt(decoded.Width(), decoded.Height()) != t.place.Size() || decoded.PixelFormat() != picture.PixelFormat() {
		return errUnlikeTile
	}
	part := Frame{picture.Clone()}
	if part.Frame == nil {
		return ErrNoMemory
	}
	defer part.Free()
	part.narrow(shown.Min.X, shown.Min.Y, shown.Dx(), shown.Dy())
	decoded.narrow(0, 0, shown.Dx(), shown.Dy())
	return errorOf(C.av_frame_copy(part.c(), decoded.c()))
}

// decodeTile gives the tile's frame the times and the tag of the grid's packet. Each tile is a video of its own.
func (d *Decoder) decodeTile(whole *Packet, t tile, data []byte) (Frame, error) {
	defer d.Reset()
	p := NewPacket(whole.Codec, data)
	defer p.Free()
	if err := errorOf(C.av_packet_copy_props(p.c(), whole.c())); err != nil {
		return Frame{}, err
	}
	if size := len(t.header); size > 0 {
		if header := C.av_packet_new_side_data(p.c(), C.AV_PKT_DATA_NEW_EXTRADATA, C.size_t(size)); header != nil {
			copy(unsafe.Slice((*byte)(header), size), t.header)
		}
	}
	if err := cmp.Or(d.Send(p), d.Send(nil)); err != nil {
		return Frame{}, err
	}
	decoded, err := d.Receive()
	if err == nil && (decoded.HasErrors() || decoded.IsCorrupt()) {
		decoded.Free()
		return Frame{}, ErrInvalidData
	}
	return decoded, err
}

// checkTile has libaom decode AV1 once more, since dav1d makes a picture of almost any damage. It cannot take dav1d's
// place: it is given no limit on the size of a frame.
func (d *Decoder) checkTile(whole *Packet, t tile, data []byte) (err error) {
	if tileCodec(whole.Codec) != nal.AV1 {
		return nil
	}
	if d.checker == nil {
		libaom := astiav.FindDecoderByName("libaom-av1")
		if libaom == nil {
			return nil
		}
		track := NewTrack(nal.AV1, nil, 1)
		defer track.Free()
		if d.checker, err = newDecoder(libaom, track, d.context.ThreadCount(), nil); err != nil {
			return err
		}
	}
	decoded, err := d.checker.decodeTile(whole, t, data)
	if err == nil {
		decoded.Free()
	}
	return err
}
