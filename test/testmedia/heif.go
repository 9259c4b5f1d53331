package testmedia

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
)

// TileSide is the width and the height of each of Tiles.
const TileSide = 16

// Tiles are the pieces of one picture, row by row.
type Tiles struct {
	Path          string // of an MP4 with a frame for each
	Columns, Rows int
	Items         []Item
}

// Item is a picture of a HEIF file.
type Item struct {
	Kind       string // hvc1, av01 or grid
	Data       []byte
	Properties [][]byte
	// Refers is the kind of its reference, such as dimg or thmb, to the items To. Those are numbered from 1.
	Refers string
	To     []uint16
}

// CutTiles encodes them as hevc or av1.
func CutTiles(t testing.TB, codec, pixels string, columns, rows int) Tiles {
	t.Helper()
	kind, header, encoder := "av01", "av1C", "libaom-av1 -cpu-used 8 -crf 10"
	if codec == "hevc" {
		kind, header, encoder = "hvc1", "hvcC", "libx265 -tag:v hvc1 -x265-params log-level=none:ctu=16:qp=4"
	}
	const graph = "-f lavfi -i testsrc=s=%dx%d:r=1:d=1,noise=alls=30,format=%s,untile=%dx%d -g 1 -c:v %s"
	path := FFmpeg(t, "tiles.mp4", fmt.Sprintf(graph, columns*TileSide, rows*TileSide, pixels, columns, rows, encoder))
	file := ReadFile(t, path)
	box := file[bytes.LastIndex(file, []byte(header))-4:]
	properties := [][]byte{box[:binary.BigEndian.Uint32(box)], extent(TileSide, TileSide)}
	tiles := Tiles{Path: path, Columns: columns, Rows: rows}
	for _, p := range Packets(t, path) {
		tiles.Items = append(tiles.Items, Item{Kind: kind, Data: file[p.Start:][:p.Size], Properties: properties})
	}
	return tiles
}

func extent(width, height int) []byte { return Box("ispe", []uint32{0, uint32(width), uint32(height)}) }

// Grid returns the tiles and then their grid, for a file in which so many items come before them.
func (tiles Tiles) Grid(before, width, height int, properties ...[]byte) []Item {
	const wideSizes = 1
	grid := Item{Kind: "grid", Refers: "dimg", Properties: append([][]byte{extent(width, height)}, properties...)}
	grid.Data = []byte{0, wideSizes, byte(tiles.Rows - 1), byte(tiles.Columns - 1)}
	grid.Data, _ = binary.Append(grid.Data, binary.BigEndian, []uint32{uint32(width), uint32(height)})
	for i := range tiles.Items {
		grid.To = append(grid.To, uint16(before+i+1))
	}
	return append(slices.Clone(tiles.Items), grid)
}

// HEIF returns a file whose main picture is the last item. The data of the first comes last.
func HEIF(items ...Item) []byte {
	const flags, essential = uint32(0), 0x80
	count := uint16(len(items))
	head := func(dataStart int) []byte {
		var places, infos, references, associations []byte
		var properties [][]byte
		for i, item := range items {
			id, start := uint16(i+1), dataStart
			for _, later := range items[i+1:] {
				start += len(later.Data)
			}
			places = append(places, Box("", []uint16{id, 0, 1}, []uint32{uint32(start), uint32(len(item.Data))})[4:]...)
			infos = append(infos, Box("infe", uint32(2<<24), id, uint16(0), item.Kind, "\x00")...)
			if item.Refers != "" {
				references = append(references, Box(item.Refers, id, uint16(len(item.To)), item.To)...)
			}
			associations = append(associations, byte(id>>8), byte(id), byte(len(item.Properties)))
			for _, property := range item.Properties {
				place := slices.IndexFunc(properties, func(known []byte) bool { return bytes.Equal(known, property) })
				if place < 0 {
					place, properties = len(properties), append(properties, property)
				}
				associations = append(associations, essential|byte(place+1))
			}
		}
		brand := map[string]string{"hvc1": "heic", "av01": "avif"}[items[0].Kind]
		return slices.Concat(Box("ftyp", brand, flags, "mif1", brand), Box("meta", flags,
			Box("hdlr", flags, flags, "pict", make([]byte, 13)), Box("pitm", flags, count),
			Box("iloc", flags, "\x44\x00", count, places), Box("iinf", flags, count, infos), Box("iref", flags, references),
			Box("iprp", Box("ipco", slices.Concat(properties...)), Box("ipma", flags, uint32(count), associations))))
	}
	var data []byte
	for _, item := range slices.Backward(items) {
		data = append(data, item.Data...)
	}
	const boxHeader = 8
	return append(head(len(head(0))+boxHeader), Box("mdat", data)...)
}
