package stages

import "github.com/streamd-io/streamd/tensor"

// inPicked reads the tensor of a model that has picked its own boxes.
// Each candidate is two corners, a score, a class, and so many further values.
func (c *candidates) inPicked(t tensor.Tensor, further int) bool {
	ok := c.inOne(t, false, 4, 1+further) && c.ScoreCount == 1
	c.labels, c.extras = new(c.extras), from(c.extras, 1)
	c.Centered, c.classes, c.IoU = false, 0, suppressNothing
	return ok
}

func readEndToEnd(c *candidates) bool { return c.inPicked(c.only(), 0) }

func readEndToEndPose(c *candidates) bool { return c.inPicked(c.only(), c.keypoints*c.keypointValues) }

func readEndToEndSegments(c *candidates) bool {
	head, found := c.findPrototypes()
	return found && c.inPicked(head, c.prototypes.Shape[1])
}

func readEndToEndOriented(c *candidates) bool {
	ok := c.inPicked(c.only(), 1)
	c.Centered, c.oriented = true, true
	return ok
}

func readEndToEndRTDETR(c *candidates) bool {
	ok := readEndToEnd(c)
	c.Centered, c.fractions = true, true
	return ok
}
