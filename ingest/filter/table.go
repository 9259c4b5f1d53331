package filter

import (
	"errors"
	"math"
	"sync"

	"github.com/streamd-io/streamd/ingest/av"
)

// haldclut looks each pixel up in a table. The colour management of FFmpeg's scale takes seconds to set up for each
// graph, and either dims white or clips all that is brighter.
const haldclut = "[in0]scale=flags=bilinear+accurate_rnd+bitexact+full_chroma_int,format=gbrp16le[rgb];" +
	"[rgb][in1]haldclut=clut=first:interp=tetrahedral[out]"

const (
	haldLevel   = 8        // 64 steps for each of red, green and blue
	swscalePeak = 255 << 8 // what scale makes of YUV's greatest value in 16 bits
)

// tables has one of 1.5 MB for each kind of HDR that has been met. They last as long as the process.
var tables sync.Map

func tableOf(kind av.HDR) (av.Frame, error) {
	primaries := toBT709[kind.Primaries]
	if primaries == nil {
		return av.Frame{}, errors.New("it takes the primaries of BT.2020, Display P3 and BT.709")
	}
	table, _ := tables.LoadOrStore(kind, sync.OnceValues(func() (av.Frame, error) { return newTable(kind, primaries) }))
	return table.(func() (av.Frame, error))()
}

func newTable(kind av.HDR, primaries *matrix) (av.Frame, error) {
	sources, err := planeSources()
	if err != nil {
		return av.Frame{}, err
	}
	return av.NewHaldTable(haldLevel, func(rgb [3]float64) (entry [3]float64) {
		for i := range rgb {
			rgb[i] = min(rgb[i]*math.MaxUint16/swscalePeak, 1)
		}
		for plane, value := range toYCbCr(compress(primaries.times(kind.Light(rgb)))) {
			entry[sources[plane]] = value
		}
		return entry
	})
}

// planeSources finds which plane of a table fills each plane of haldclut's result. FFmpeg 8.0 mixes them up, and a
// later one may not. Packed RGB is free of that, but takes nearly three times as long.
func planeSources() (sources [3]int, err error) {
	const quarter = 1 << 14
	table, err := av.NewHaldTable(2, func([3]float64) [3]float64 { return [3]float64{0.125, 0.375, 0.625} })
	if err != nil {
		return sources, err
	}
	defer table.Free()
	var graph av.Graph
	defer graph.Free()
	if err := graph.Build(haldclut, table, table); err != nil {
		return sources, err
	}
	if err := graph.Run(table, table); err != nil {
		return sources, err
	}
	for plane := range sources {
		sources[plane] = int(table.Words(plane)[0] / quarter)
	}
	return sources, nil
}
