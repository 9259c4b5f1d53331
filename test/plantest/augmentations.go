package plantest

import (
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

func (c *chain) addRandomCrop() {
	width, height := c.part()
	switch c.r.IntN(3) {
	case 0:
		c.add("random_crop: {width: %d, height: %d}", width, height)
	case 1:
		c.add("random_crop: {width: %d, height: %d, padding: [%d, %d, %d, %d], fill: %g}",
			width, height, c.r.IntN(width), c.r.IntN(height), c.r.IntN(width), c.r.IntN(height), c.fill())
	default:
		c.add("random_crop: {%s, pad_if_needed: true, fill: %g}", c.size(), c.fill())
	}
}

// addShortSide ends in a crop, so that later stages fit every draw.
func (c *chain) addShortSide() {
	filter, least := pick(c.r, "nearest", "bilinear", "bilinear", "bicubic", "area"), 1+c.r.IntN(60)
	c.stages = append(c.stages, fmt.Sprintf("random_short_side: {%s: [%d, %d], max_size: 200, filter: %s, antialias: %t}",
		pick(c.r, "range", "min_size"), least, least+c.r.IntN(40), filter, pick(c.r, false, true)))
	c.add("random_crop: {width: %d, height: %[1]d, pad_if_needed: true}", least)
	c.resamples(filter)
}

// addGrayscale truncates uint8, so there it needs an exact input.
func (c *chain) addGrayscale() {
	isFloat := plan.IsFloat(c.out.DType)
	if c.color[0] == 'y' || !isFloat && (c.out.DType != tensor.Uint8 || !c.isExact()) {
		return
	}
	c.add("random_grayscale: %g", pick(c.r, 0, 0.5, 1, 1))
	if isFloat {
		c.rounds()
	}
}

func (c *chain) addErasing() {
	value := fmt.Sprint(c.fill())
	switch {
	case plan.IsFloat(c.out.DType) && c.reach > 8 && c.r.IntN(2) == 0: // noise stays within that reach
		value = "random"
	case c.out.Channels == plan.Channels && c.r.IntN(2) == 0:
		value = fmt.Sprintf("[%g, %g, %g]", c.fill(), c.fill(), c.fill())
	}
	c.add("random_erasing: {p: %g, value: %s}", pick(c.r, 0, 0.5, 1, 1), value)
}
