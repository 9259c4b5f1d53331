package filter

import (
	"math"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	referenceWhite = 203 // cd/m², by ITU-R BT.2408
	knee           = 0.6 // of reference white. Light up to here is kept as it is.
	displayGamma   = 2.4 // by ITU-R BT.1886
)

type matrix [3][3]float64

func (m *matrix) times(v [3]float64) (product [3]float64) {
	for i, row := range m {
		product[i] = row[0]*v[0] + row[1]*v[1] + row[2]*v[2]
	}
	return product
}

var (
	fromBT2020 = &matrix{{1.6605, -0.5876, -0.0729}, {-0.1246, 1.1329, -0.0083}, {-0.0182, -0.1006, 1.1188}}
	// toBT709 converts light from other primaries.
	toBT709 = map[string]*matrix{
		"bt2020": fromBT2020, "unknown": fromBT2020,
		"smpte432": {{1.2249, -0.2249, 0}, {-0.0421, 1.0421, 0}, {-0.0196, -0.0786, 1.0982}}, // Display P3
		"bt709":    {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	}
)

// compress turns cd/m² into the values of standard range. Above the knee it bends towards 1 and never clips.
// Red, green and blue bend separately, so that highlights fade to white as they do in a camera of standard range.
func compress(light [3]float64) (rgb [3]float64) {
	for i := range rgb {
		share := max(light[i]/referenceWhite, 0)
		if share > knee {
			excess := (share - knee) / (1 - knee)
			share = knee + (1-knee)*excess/(1+excess)
		}
		rgb[i] = math.Pow(share, 1/displayGamma)
	}
	return rgb
}

// toYCbCr saves a pass over each frame, since the kernels read 16 bits only as YUV.
func toYCbCr(rgb [3]float64) [3]float64 {
	const kr, kb = 0.2126, 0.0722
	y := kr*rgb[0] + (1-kr-kb)*rgb[1] + kb*rgb[2]
	return [3]float64{y, 0.5 + (rgb[2]-y)/(2*(1-kb)), 0.5 + (rgb[0]-y)/(2*(1-kr))}
}

func (c *Chain) toneMap(f av.Frame, kind av.HDR) error {
	f.AssumeBT2020()
	if !c.toneMapper.Takes(f) || kind != c.mapped {
		table, err := tableOf(kind)
		if err != nil {
			return err
		}
		if err := c.toneMapper.Build(haldclut, f, table); err != nil {
			return err
		}
		c.mapped = kind
	}
	if err := c.toneMapper.Run(f, f); err != nil {
		return err
	}
	f.TagAsBT709()
	return nil
}
