package stages_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

type way = [][2]float64

// walk takes one person through points at up to 10 pixels a frame.
func (s *scene) walk(points way) {
	from := points[0]
	s.show(person(from[0], from[1]))
	for _, to := range points[1:] {
		frames := math.Ceil(math.Hypot(to[0]-from[0], to[1]-from[1]) / 10)
		for frame := 1.0; frame <= frames; frame++ {
			s.show(person(from[0]+(to[0]-from[0])*frame/frames, from[1]+(to[1]-from[1])*frame/frames))
		}
		from = to
	}
}

func (s *scene) wantEvents(t *testing.T, want string) {
	t.Helper()
	var told []string
	for _, e := range s.events {
		text := strings.TrimSpace(fmt.Sprint(e.ID, " ", e.Event, " ", e.Zone, " ", e.Direction))
		if e.Seconds != nil {
			text += fmt.Sprintf(" %.1f", *e.Seconds)
		}
		told = append(told, text)
	}
	if got := strings.Join(told, ", "); got != want {
		t.Errorf("the events are %q, not %q", got, want)
	}
}

// jitter goes to x=500, shakes about there, and goes on.
func jitter(from, by, to float64) way {
	points := way{{from, 500}}
	for range 10 {
		points = append(points, [2]float64{500 + by, 500}, [2]float64{500 - by, 500})
	}
	return append(points, [2]float64{to, 500})
}

func TestLines(t *testing.T) {
	const down, across = "[[500, 300], [500, 700]]", "[[300, 500], [700, 500]]"
	for name, c := range map[string]struct {
		line string
		way  way
		want string
	}{
		"east, facing down": {down, way{{400, 500}, {600, 500}}, "1 crossed z left"},
		"down, facing east": {across, way{{500, 400}, {500, 600}}, "1 crossed z right"},
		"there and back": {
			down, way{{400, 500}, {600, 500}, {400, 500}}, "1 crossed z left, 1 crossed z right",
		},
		"jitter":              {down, jitter(400, 15, 600), "1 crossed z left"},
		"slight jitter":       {down, jitter(400, 2, 600), "1 crossed z left"},
		"a touch":             {down, jitter(400, 2, 400), ""},
		"a start on the line": {down, jitter(500, 2, 600), ""},
		"a short step over":   {down, way{{400, 500}, {510, 500}}, "1 crossed z left"},
		"round the end":       {down, way{{400, 500}, {400, 750}, {600, 750}, {600, 500}}, ""},
		"closely round it":    {down, way{{400, 500}, {498, 705}, {502, 705}, {502, 600}, {600, 500}}, ""},
		"round and through":   {down, way{{400, 750}, {600, 750}, {600, 500}, {400, 500}}, "1 crossed z right"},
		"on the bottom":       {"[[500, 0], [500, 1079]]", way{{400, 1080}, {600, 1080}}, "1 crossed z left"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "tracker, zones: {lines: {z: "+c.line+"}}", 10)
			s.walk(c.way)
			s.wantEvents(t, c.want)
		})
	}
}

const tillStage = "tracker, zones: {areas: {z: [[500, 300], [900, 300], [900, 1080], [500, 1080]]}}"

func TestAreas(t *testing.T) {
	const cup = "tracker, zones: {areas: {z: [[500, 300], [600, 300], [600, 600], [800, 600], [800, 300], " +
		"[900, 300], [900, 700], [500, 700]]}}"
	for name, c := range map[string]struct {
		stages string
		way    way
		want   string
		inside int
	}{
		"through":       {tillStage, way{{405, 500}, {1005, 500}}, "1 entered z, 1 left z 4.0", 0},
		"born inside":   {tillStage, way{{700, 500}}, "1 entered z", 1},
		"jitter":        {tillStage, jitter(400, 15, 600), "1 entered z", 1},
		"a touch":       {tillStage, jitter(400, 2, 400), "", 0},
		"on the bottom": {tillStage, way{{405, 1080}, {700, 1080}, {700, 1000}, {700, 1080}}, "1 entered z", 1},
		"concave":       {cup, way{{405, 500}, {1005, 500}}, "1 entered z, 1 left z 1.0, 1 entered z, 1 left z 1.0", 0},
		"by corners":    {cup, way{{300, 600}, {400, 600}, {400, 300}, {300, 300}}, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.stages, 10)
			s.walk(c.way)
			s.wantEvents(t, c.want)
			if got := s.last.Zones[0].Inside; got != c.inside {
				t.Errorf("%d are inside", got)
			}
		})
	}
}

func TestATrackThatEndsInsideLeavesAsOfItsLastSighting(t *testing.T) {
	s := newScene(t, tillStage, 10)
	s.walk(way{{600, 500}, {800, 500}})
	s.rest(time.Minute)
	s.show()
	s.wantEvents(t, "1 entered z")
	if s.last.Zones[0].Inside != 1 {
		t.Error("one missed box has emptied the area")
	}
	for range 10 {
		s.show()
	}
	s.wantEvents(t, "1 entered z, 1 left z 62.0")
}

func TestAReconnectEndsEachStayAndCrossesNothing(t *testing.T) {
	s := newScene(t, strings.Replace(tillStage, "{areas", "{lines: {l: [[720, 0], [720, 1080]]}, areas", 1), 10)
	s.walk(way{{600, 500}, {700, 500}})
	s.clock = stages.Clock{Connection: 1}
	s.show(person(740, 500))
	s.wantEvents(t, "1 entered z, 1 left z 1.0, 2 entered z")
}

func TestMistakesInZones(t *testing.T) {
	const line = "[[0, 0], [9, 9]]"
	var many strings.Builder
	for i := range 65 {
		fmt.Fprintf(&many, "z%d: %s, ", i, line)
	}
	for keys, want := range map[string]string{
		"{}":                                     "needs a line or an area",
		"{lines: {a: }}":                         "needs a value",
		"{lines: {a: []}}":                       "a line has 2 points, not 0",
		"{lines: {a: [0, 0, 9, 9]}}":             "a point is two numbers",
		"{lines: {a: [[0, 0], [9, 9, 9]]}}":      "a point is two numbers",
		"{lines: {a: [[0, 0], [9, .nan]]}}":      "must be a number",
		"{lines: {a: [[5, 5], [5, 5]]}}":         "must differ",
		"{lines: {a: [[0, 0], [9, 9], [5, 0]]}}": "a line has 2 points, not 3",
		"{lines: {a: [[0.5, 0], [0.5, 1]]}}":     "not fractions",
		"{areas: {a: " + line + "}}":             "at least 3 points, not 2",
		"{areas: {a: [[0, 0], [9, 9], [5, 5]]}}": "lie on one line",
		`{lines: {"a\nb": ` + line + "}}":        "name must be one line",

		"{lines: {" + many.String() + "}}":                                 "at most 64 lines and areas",
		"{areas: {a: [" + strings.Repeat("[1, 2], ", 257) + "]}}":          "at most 256 points",
		"{lines: {a: " + line + ", a: " + line + "}}":                      "already set",
		"{lines: {a: " + line + "}, areas: {a: [[0, 0], [9, 9], [5, 0]]}}": "a line has this name too",
		"{lines: {a: " + line + "}}, zones: {lines: {b: " + line + "}}":    "only one zones stage",
	} {
		list, err := strict.Parse("test", []byte("[detect: m, nms: boxes, tracker, zones: "+keys+"]"))
		if err != nil {
			t.Fatal(err)
		}
		if stages.Parse(list, nil) != nil || !strings.Contains(list.Err().Error(), want) {
			t.Errorf("%.60s: the error is %v, without %q", keys, list.Err(), want)
		}
	}
}
