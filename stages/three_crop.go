package stages

import "github.com/streamd-io/streamd/internal/plan"

type threeCrop struct {
	Width  int    `key:"width,required" range:"1 16384" doc:"The width of each."`
	Height int    `key:"height,required" range:"1 16384" doc:"The height of each."`
	Round  string `key:"round" enum:"up down" doc:"How an offset of half a pixel is rounded: up as in SlowFast and PyTorchVideo, or down as in MMAction2. With down, the last crop then stops a pixel short too."`
}

func (*threeCrop) meaning() string {
	return "Takes three crops along the image's longer side, as rows named `start`, `middle` and `end`. If one crop " +
		"fills the longer side, they lie along the shorter side. Each is centred on the other axis."
}

func (*threeCrop) fuses(p *pass) bool { return p.canCrop() }

// offsets returns where the three begin along a side that has so many pixels to spare.
func (s *threeCrop) offsets(spare int) [3]int {
	if s.Round == "down" {
		return [3]int{0, spare / 2, spare / 2 * 2}
	}
	return [3]int{0, (spare + 1) / 2, spare}
}

//nolint:unparam // it is a splitter
func (s *threeCrop) split(in plan.Image) (crops []region, err error) {
	spareX, spareY := max(in.Width-s.Width, 0), max(in.Height-s.Height, 0) // a crop that is too large refuses itself
	lefts, tops := s.offsets(spareX), s.offsets(spareY)
	downwards := spareX == 0 || in.Height > in.Width && spareY > 0
	for i, name := range []string{"start", "middle", "end"} {
		part := crop{lefts[i], tops[1], s.Width, s.Height}
		if downwards {
			part.X, part.Y = lefts[1], tops[i]
		}
		crops = append(crops, region{name: name, crop: part})
	}
	return crops, nil
}
