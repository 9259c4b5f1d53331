package stages

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages/track"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxZones      = 64
	maxZonePoints = 256
	maxZoneName   = 128
)

type zones struct {
	Lines map[string][][]float64 `key:"lines" range:"-100000 100000" doc:"Two points for each name, as in {door: [[960, 0], [960, 1080]]}."`
	Areas map[string][][]float64 `key:"areas" range:"-100000 100000" doc:"From 3 to 256 corners for each name, as in {till: [[0, 600], [500, 600], [0, 1080]]}."`

	outlines []tensor.Outline // in the order written, the lines first
}

func newZones() stage { return &zones{} }

func (*zones) meaning() string {
	return "Follows the middle of each tracked box's lower edge across [lines and areas](tracking.md#zones), " +
		"which are in the upright frame's pixels. The metadata's `zones` says who has crossed, entered or left one."
}

func (*zones) Signature() (takes, gives Data) { return Boxes | Tracks, Boxes | Tracks }

func (s *zones) Summary() string {
	count := func(number int, noun string) string {
		if number != 1 {
			noun += "s"
		}
		return fmt.Sprint(number, " ", noun)
	}
	return count(len(s.Lines), "line") + " and " + count(len(s.Areas), "area")
}

func (s *zones) Start(plan.Executor) func(*Item) error {
	watcher := &track.Zones{Outlines: s.outlines}
	return func(it *Item) error {
		ids, err := tensor.Values[int64](it.Tensors["ids"])
		if err != nil {
			return err
		}
		it.Events = watcher.Update(&track.Frame{
			Size:  frameSize(it),
			Boxes: it.Boxes, IDs: ids, Alive: it.Tracks, Played: it.Clock.Played, Still: it.Clock.Still,
		})
		it.Zones = make([]Zone, len(s.outlines))
		for i, outline := range s.outlines {
			stays := watcher.Stays(i)
			it.Zones[i] = Zone{outline, len(stays), stays}
		}
		return nil
	}
}

// Outlines returns the pipeline's lines and areas.
func (p *Pipeline) Outlines() []tensor.Outline {
	for _, later := range p.Later {
		if stage, is := later.Later.(*zones); is {
			return stage.outlines
		}
	}
	return nil
}

func (s *zones) advise(_ []Named, frame tensor.Format) (advice []string) {
	width, height := frame.Upright()
	for i, outline := range s.outlines {
		for axis, limit := range [...]float64{float64(width), float64(height)} {
			isAboveLow := slices.ContainsFunc(outline.Points, func(p [2]float64) bool { return p[axis] > 0 })
			isBelowHigh := slices.ContainsFunc(outline.Points, func(p [2]float64) bool { return p[axis] < limit })
			if !isAboveLow || !isBelowHigh {
				advice = append(advice, fmt.Sprintf("zone %d of %d lies outside the frame of %dx%d, so nothing will count there",
					i+1, len(s.outlines), width, height))
				break
			}
		}
	}
	return advice
}

func (s *zones) check(node strict.Node) bool {
	switch count := len(s.Lines) + len(s.Areas); {
	case count == 0:
		node.Errorf("zones needs a line or an area, such as `lines: {door: [[960, 0], [960, 1080]]}`")
		return false
	case count > maxZones:
		node.Errorf("zones takes at most %d lines and areas together, not %d", maxZones, count)
		return false
	}
	hasLines := len(s.Lines) == 0 || s.read(node.At("lines"), s.Lines, false)
	hasAreas := len(s.Areas) == 0 || s.read(node.At("areas"), s.Areas, true)
	return hasLines && hasAreas
}

func (s *zones) read(node strict.Node, written map[string][][]float64, isArea bool) bool {
	ok := true
	for name, list := range node.Entries() {
		outline := tensor.Outline{Zone: name.Name(), Closed: isArea}
		outline.Points = readPoints(list, written[outline.Zone])
		ok = s.checkName(name) && outline.Points != nil && checkOutline(list, outline) && ok
		s.outlines = append(s.outlines, outline)
	}
	return ok
}

func (s *zones) checkName(node strict.Node) bool {
	switch name := node.Name(); {
	case name == "" || utf8.RuneCountInString(name) > maxZoneName || strings.ContainsFunc(name, unicode.IsControl):
		node.Errorf("a zone's name must be one line of 1 to %d characters", maxZoneName)
	case slices.ContainsFunc(s.outlines, func(other tensor.Outline) bool { return other.Zone == name }):
		node.Errorf("a line has this name too; give the area another")
	default:
		return true
	}
	return false
}

// readPoints returns nil if it records a mistake.
func readPoints(list strict.Node, written [][]float64) [][2]float64 {
	points := make([][2]float64, len(written))
	for i, at := range list.Items() {
		if len(written[i]) != 2 {
			at.Errorf("a point is two numbers in brackets of their own, as in [[960, 0], [960, 1080]]")
			return nil
		}
		points[i] = [2]float64(written[i])
	}
	return points
}

func checkOutline(at strict.Node, outline tensor.Outline) bool {
	isPixel := func(p [2]float64) bool { return min(p[0], p[1]) < 0 || max(p[0], p[1]) > 1 }
	switch points := outline.Points; {
	case !outline.Closed && len(points) != 2:
		at.Errorf("a line has 2 points, not %d", len(points))
	case !outline.Closed && points[0] == points[1]:
		at.Errorf("the two points of a line must differ")
	case outline.Closed && len(points) < 3:
		at.Errorf("an area needs at least 3 points, not %d; for a rectangle, list its 4 corners", len(points))
	case len(points) > maxZonePoints:
		at.Errorf("an area has at most %d points, not %d", maxZonePoints, len(points))
	case outline.Closed && track.IsFlat(points):
		at.Errorf("the points of an area must not all lie on one line")
	case !slices.ContainsFunc(points, isPixel):
		at.Errorf("points are in the frame's pixels, not fractions of its size")
	default:
		return true
	}
	return false
}
