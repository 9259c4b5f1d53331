package stages

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// refuse returns the error for a reply that is not of the stage's format.
func (s *nms) refuse(r reply, why fault) error {
	expects := strings.ReplaceAll(formats[s.Format].expects, "[N,", "["+strconv.Itoa(r.rows)+",")
	switch s.Format {
	case "yolov8_pose", "end_to_end_pose":
		c := s.unread(r)
		expects = strings.Replace(expects, "3P", strconv.Itoa(c.keypointValues)+"P", 1)
		expects += fmt.Sprintf(" (P=%d)", c.keypoints)
	case "yolox":
		expects += fmt.Sprintf(" (K=%d at %d×%d)", cells(r.image), r.image.Width, r.image.Height)
	}
	text := "nms format " + s.Format + " expects " + expects
	if why.expected != "" {
		text += " with " + why.expected
	}
	text += ", and the reply has " + r.String()
	if why.found != "" {
		text += " with " + why.found
	}
	switch likely := s.likely(r); {
	case likely != "":
		text += "; it looks like " + likely
	case why.expected == probableScores:
		text += "; if its scores have another range, give score a value outside 0 to 1"
	case r.fits(r.only(), -1):
		text += "; for a classifier, write classify"
	}
	return errors.New(text)
}

// guess is a way to read a reply.
type guess struct {
	format    string
	keypoints int
	swapped   bool
	headOnly  bool // of yolov8_seg
}

func (g guess) String() string {
	switch {
	case g.swapped:
		return "format " + g.format + " with its last two axes swapped; transpose them"
	case g.headOnly:
		return "format yolov8_seg without its prototypes"
	case g.format == "yolov8_pose" && g.keypoints != cocoKeypoints:
		return fmt.Sprintf("format yolov8_pose with keypoints: %d", g.keypoints)
	}
	return "format " + g.format
}

// guessesBeside returns the stage's own reading and the others. Of those that suit a reply equally, the first wins.
func guessesBeside(own guess, hasValues bool) []guess {
	swapped := own
	swapped.swapped = true
	guesses := []guess{own, {format: "yolov8_seg"}, {format: "end_to_end"}, {format: "yolox"}, {format: "yolov8"}}
	if own.format == "yolov8" { // swapped, it could pass for yolov5
		guesses = append(guesses, swapped)
	}
	guesses = append(guesses, []guess{
		{format: "rtdetr"}, {format: "yolov5"}, {format: "detr"}, {format: "boxes"}, {format: "yolov8_obb"},
		swapped, {format: "yolov8_seg", headOnly: true},
		{format: "end_to_end_seg"}, {format: "end_to_end_obb"}, {format: "end_to_end_rtdetr"},
		{format: "end_to_end_pose", keypoints: cocoKeypoints},
	}...)
	const mostKeypoints = 150
	for keypoints := 1; keypoints <= mostKeypoints; keypoints++ { // with too few, some are taken for scores
		if hasValues || keypoints == cocoKeypoints {
			guesses = append(guesses, guess{format: "yolov8_pose", keypoints: keypoints})
		}
	}
	return guesses
}

// likely says what a reply seems to be, unless that is what the stage takes it for.
func (s *nms) likely(r reply) string {
	if r.isHuge() {
		return ""
	}
	own := guess{format: s.Format, keypoints: s.unread(r).keypoints}
	best, most := own, 0
	for _, g := range guessesBeside(own, r.hasValues()) {
		c := s.unread(r)
		c.fractions = c.fractions && g == own
		if points := s.rate(c, g); points > most && c.judge(formats[g.format].signs, true) == nil {
			best, most = g, points
		}
	}
	if best.String() == own.String() {
		return ""
	}
	return best.String()
}

// isHuge reports whether a reply is past the limit whichever way it is read, and so not worth a look.
func (r reply) isHuge() bool {
	for _, t := range r.tensors {
		if slices.ContainsFunc(t.Shape, func(extent int) bool { return extent >= tooManyCandidates }) {
			return true
		}
	}
	return false
}

// rate reads a reply as a guess has it, and says how usual those shapes are. It returns 0 if they cannot be.
func (s *nms) rate(c *candidates, g guess) (points int) {
	c.keypoints, c.swapped = g.keypoints, g.swapped
	read := formats[g.format].read
	if g.headOnly {
		read = func(c *candidates) bool { return c.inOne(c.only(), true, 4, 32) }
	}
	if !read(c) || c.ScoreCount < 1 || c.isTooLarge() {
		return 0
	}
	if len(s.modelClasses) > 0 && c.classes != 0 && c.classes != len(s.modelClasses) { // a model knows its own classes
		return 0
	}
	isPeople := g.keypoints == cocoKeypoints && g.format == "yolov8_pose" && c.classes == 1
	hasUsualCount := c.Count == cells(c.image) || c.Objectness && c.Count == 3*cells(c.image)
	if c.IoU == suppressNothing { // its candidates are queries
		hasUsualCount = c.Count > c.ScoreCount && c.Count <= mostQueries
	}
	for _, hint := range []struct {
		holds  bool
		points int
	}{
		{c.hasValues() || len(c.tensors) > 1, 1},
		{c.Count > c.ScoreCount, 2},
		{hasUsualCount, 4},
		{c.classes == len(coco) || isPeople || strings.HasPrefix(g.format, "end_to_end"), 1},
		{c.classes > 0 && c.classes == len(s.Names), 2},
	} {
		if hint.holds {
			points += hint.points
		}
	}
	return points
}
