package av

// #include <libavformat/avformat.h>
import "C"

import (
	"io"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/nal"
)

// maxGridBytes is four for each pixel of the largest frame. Tiles may share their bytes, so a file's size is no limit.
const maxGridBytes = 4 * failure.MaxPixels

// gatherTiles puts all of a grid's tiles, end to end, in the packet of its first. It leaves other packets as they are.
func (c *Container) gatherTiles(p *Packet) error {
	g := c.grids[p.StreamIndex()]
	if g == nil {
		return nil
	}
	if g.flaw != nil {
		return g.flaw
	}
	p.Codec, p.grid = g.codec, g
	C.av_shrink_packet(p.c(), 0)
	total := 0
	for i, t := range g.tiles {
		if size := c.Size(); t.bytes <= 0 || size > 0 && t.position > size-int64(t.bytes) {
			return g.damage(i, io.ErrUnexpectedEOF)
		}
		total += t.bytes
	}
	if total > maxGridBytes {
		return failure.New(failure.OverLimit, "its tiles are over the limit of %d bytes", maxGridBytes)
	}
	if err := errorOf(C.av_grow_packet(p.c(), C.int(total))); err != nil {
		return err
	}
	data, codec := p.Data(), tileCodec(g.codec)
	for i, t := range g.tiles {
		if _, err := c.ReadAt(data[:t.bytes], t.position); err != nil {
			return g.damage(i, io.ErrUnexpectedEOF)
		}
		if nal.HasUnits(codec) && nal.NewReader(codec, true, t.header).HasZeroedBlock(data[:t.bytes]) {
			return g.damage(i, errZeroed)
		}
		data = data[t.bytes:]
	}
	return nil
}

func (c *Container) head() []byte {
	head := make([]byte, headBytes)
	n, _ := c.ReadAt(head, 0)
	return head[:n]
}

func (g *grid) damage(tile int, cause error) error {
	// Not wrapped, since an end of file would be taken for the end of the input.
	return failure.New(failure.Damaged, "tile %d of %d is damaged or cut short: %v", tile+1, len(g.tiles), cause)
}
