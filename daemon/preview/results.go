package preview

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"maps"
	"slices"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
)

var palette = []color.RGBA{
	{0, 230, 118, 255}, {255, 214, 0, 255}, {64, 196, 255, 255},
	{255, 110, 200, 255}, {255, 145, 0, 255}, {200, 170, 255, 255},
}

// neutral is the ink of what belongs to no class or track.
var neutral = color.RGBA{255, 255, 255, 255}

// results are what is drawn over a snapshot's pictures.
type results struct {
	objects  []object
	outlines []tensor.Outline
	classes  [][]client.Class
	text     string
}

type object struct {
	client.Detection
	label string
	mask  mask
}

func resultsOf(snapshot *client.Message) *results {
	r := &results{outlines: snapshot.Outlines, text: snapshot.Text}
	r.classes, _ = snapshot.Classes() // there may be none
	found, _ := snapshot.Detections()
	frame := image.Pt(snapshot.Samples[0].Width, snapshot.Samples[0].Height)
	for _, detection := range found {
		label := Label(detection, CropLabels(snapshot, detection))
		r.objects = append(r.objects, object{detection, label, maskOf(detection, frame)})
		for _, stage := range slices.Sorted(maps.Keys(snapshot.Crops)) {
			if crop := detection.Crop(stage); crop != nil {
				for _, within := range crop.Detections {
					r.objects = append(r.objects, object{within, Label(within, nil), maskOf(within, frame)})
				}
			}
		}
	}
	return r
}

// ink tells tracks apart, or else classes.
func (o *object) ink() color.RGBA {
	return palette[max(cmp.Or(o.ID, int64(o.Class)), 0)%int64(len(palette))]
}

// draw goes layer by layer, so that no mask or line covers a label.
func (r *results) draw(c canvas) {
	for _, o := range r.objects {
		o.mask.tint(c, o.ink())
	}
	type tag struct {
		text string
		at   image.Point
		ink  color.RGBA
	}
	var tags []tag
	for _, outline := range r.outlines {
		if at, isSeen := c.path(outline.Points, outline.Closed, neutral); isSeen {
			tags = append(tags, tag{outline.Zone, at, neutral})
		}
	}
	for _, o := range slices.Backward(r.objects) { // the best on top
		if at, isSeen := o.outline(c); isSeen {
			tags = append(tags, tag{o.label, at, o.ink()})
		}
		drawPose(c, o.Keypoints(), o.ink())
	}
	for _, each := range tags {
		c.label(each.text, each.at, each.ink)
	}
}

// outline draws its box, and returns where its label belongs.
func (o *object) outline(c canvas) (at image.Point, isSeen bool) {
	var corners []point
	for _, corner := range o.Corners() {
		corners = append(corners, point{float64(corner[0]), float64(corner[1])})
	}
	if corners != nil {
		top := slices.MinFunc(corners, func(a, b point) int { return cmp.Compare(a[1], b[1]) })
		_, isSeen = c.path(corners, true, o.ink())
		return c.place(top), isSeen
	}
	box := c.bounds(o.Box)
	if isSeen = box.Overlaps(c.Rect); isSeen {
		c.frame(box, o.ink())
	}
	return box.Min, isSeen
}

// caption writes what a model has said of a whole row.
func (r *results) caption(c canvas, row int) {
	switch {
	case row < len(r.classes):
		c.label(ClassLabel(r.classes[row][0]), c.Rect.Min, neutral)
	case r.text != "" && row == 0:
		c.label(fmt.Sprintf("%.300s", r.text), c.Rect.Min, neutral)
	}
}
