package av

// #include <libavformat/avformat.h>
import "C"

import (
	"image"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// gridCodecs has the name that a grid goes by for each codec of its tiles. Its packets are none of that codec's.
var gridCodecs = map[string]string{nal.AV1: "avif", nal.H265: "heic"}

var (
	errNoPrimary = failure.New(failure.Damaged,
		"its main picture lacks a tile, or is of a kind that FFmpeg does not read; convert it with heif-dec or avifdec")
	errIrregular = failure.New(failure.Unsupported,
		"its tiles do not form a regular grid; convert it with heif-dec or avifdec")
)

// grid is a HEIF picture that is stored as tiles. FFmpeg makes a stream of each, and leaves them to be put together.
type grid struct {
	codec       string
	size        image.Point
	tiles       []tile
	margins     margins
	orientation tensor.Orientation
	aspect      astiav.Rational
	flaw        error // why it cannot be read
}

type tile struct {
	place    image.Rectangle // which may reach past the picture
	header   []byte
	position int64 // in the file
	bytes    int
}

// IsHEIF reports whether the file holds nothing but stills, as AVIF or HEIC.
func (c *Container) IsHEIF() bool {
	if !strings.HasPrefix(c.Name, "mov") || c.format.Metadata() == nil {
		return false
	}
	brands := c.format.Metadata().Get("compatible_brands", nil, 0)
	moves := func(s Stream) bool { return s.NbFrames() > 1 }
	return brands != nil && strings.Contains(brands.Value(), "mif1") && !slices.ContainsFunc(c.Streams(), moves)
}

// findGrids has the stream of each grid's first tile stand for the whole picture, and hides the other tiles.
func (c *Container) findGrids() error {
	isHEIF := c.IsHEIF()
	if !isHEIF && c.c().nb_stream_groups == 0 {
		return nil
	}
	streams, leaders, isTile := c.Streams(), map[int]*grid{}, map[int]bool{}
	head := sync.OnceValue(c.head)
	for _, group := range unsafe.Slice(c.c().stream_groups, c.c().nb_stream_groups) {
		if group._type != C.AV_STREAM_GROUP_PARAMS_TILE_GRID || group.nb_streams == 0 {
			continue
		}
		var tiles []Stream
		for _, member := range unsafe.Slice(group.streams, group.nb_streams) {
			tiles = append(tiles, streams[member.index])
			isTile[int(member.index)] = true
		}
		g := newGrid(*(**C.AVStreamGroupTileGrid)(unsafe.Pointer(&group.params)), tiles)
		g.margins = gridMargins(head(), uint32(group.id), g.size)
		first := tiles[0]
		if group.disposition&C.AV_DISPOSITION_DEFAULT != 0 {
			first.c().disposition |= C.AV_DISPOSITION_DEFAULT
			leaders[first.Index()] = g
		} else if leaders[first.Index()] == nil && !first.IsDefault() { // or else the tile is the main picture itself
			leaders[first.Index()] = g
		}
	}
	for _, s := range streams {
		if g := leaders[s.Index()]; g != nil {
			s.CodecParameters().SetWidth(g.size.X)
			s.CodecParameters().SetHeight(g.size.Y)
		} else if isTile[s.Index()] && !s.IsDefault() {
			s.CodecParameters().SetMediaType(astiav.MediaTypeData)
		}
	}
	c.grids = leaders
	// FFmpeg drops a grid that lacks a tile, and what is left would pass for pictures.
	if isHEIF && len(streams) > 0 && !slices.ContainsFunc(streams, Stream.IsDefault) {
		return errNoPrimary
	}
	return nil
}

func (s Stream) c() *C.AVStream { return *inner[C.AVStream](s.Stream) }

func newGrid(raw *C.AVStreamGroupTileGrid, streams []Stream) *grid {
	g := &grid{codec: gridCodecs[streams[0].Codec()], size: image.Pt(int(raw.width), int(raw.height))}
	g.orientation = orientationOf(sideData(raw.coded_side_data, raw.nb_coded_side_data, C.AV_PKT_DATA_DISPLAYMATRIX))
	for _, offset := range unsafe.Slice(raw.offsets, raw.nb_tiles) {
		if int(offset.idx) >= len(streams) || streams[offset.idx].Codec() != streams[0].Codec() {
			g.flaw = errIrregular
			return g
		}
		g.tiles = append(g.tiles, newTile(streams[offset.idx], image.Pt(int(offset.horizontal), int(offset.vertical))))
	}
	if g.flaw = failure.CheckSize(g.size.X, g.size.Y); g.flaw == nil && !g.isRegular() {
		g.flaw = errIrregular
	}
	return g
}

func newTile(s Stream, corner image.Point) tile {
	t := tile{place: image.Rectangle{Max: image.Pt(s.Size())}.Add(corner), header: s.CodecParameters().ExtraData()}
	if entry := C.avformat_index_get_entry(s.c(), 0); entry != nil {
		t.position, t.bytes = int64(entry.pos), entrySize(entry)
	}
	return t
}

// isRegular reports whether tiles of one size cover the picture row by row. An overlay need not be so.
func (g *grid) isRegular() bool {
	if g.codec == "" || len(g.tiles) == 0 || g.size.X <= 0 || g.size.Y <= 0 {
		return false
	}
	step, end := g.tiles[0].place.Size(), g.tiles[len(g.tiles)-1].place.Max
	if step.X <= 0 || step.Y <= 0 || end.X < g.size.X || end.Y < g.size.Y {
		return false
	}
	columns := max(end.X/step.X, 1)
	for i, t := range g.tiles {
		if t.place != (image.Rectangle{Max: step}).Add(image.Pt(i%columns*step.X, i/columns*step.Y)) {
			return false
		}
	}
	return true
}

// MakeGrids makes a grid of one tile of every other picture in a HEIF file, so that each packet says all about itself.
func (c *Container) MakeGrids() {
	for _, s := range c.Streams() {
		if !s.IsVideo() || c.grids[s.Index()] != nil || gridCodecs[s.Codec()] == "" {
			continue
		}
		list, count := s.c().codecpar.coded_side_data, s.c().codecpar.nb_coded_side_data
		c.grids[s.Index()] = &grid{
			codec: gridCodecs[s.Codec()], size: image.Pt(s.Size()), tiles: []tile{newTile(s, image.Point{})},
			margins: marginsOf(list, count), orientation: orientationOf(sideData(list, count, C.AV_PKT_DATA_DISPLAYMATRIX)),
			aspect: s.SampleAspectRatio(),
		}
	}
}

// describeGrid leaves a track that is none as it is. What was said of the first tile does not hold for the picture.
func (c *Container) describeGrid(s Stream, t *Track) {
	if g := c.grids[s.Index()]; g != nil && g.codec != "" {
		t.SetCodec(g.codec)
		t.pixelAspect = astiav.Rational{}
	}
}

// tileCodec returns the codec of a grid's tiles, or the name as it is if it is no grid's.
func tileCodec(name string) string {
	for codec, ofGrid := range gridCodecs {
		if ofGrid == name {
			return codec
		}
	}
	return name
}

// IsGrid reports whether the track's pictures are made of tiles.
func (t *Track) IsGrid() bool { return tileCodec(t.Codec) != t.Codec }
