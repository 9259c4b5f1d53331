package motion

import (
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

const width, height, rate = 640, 360, 10

// scene is a textured background, on which a test paints each frame.
type scene struct {
	t      *testing.T
	gate   Gate
	sketch Sketch
	frame  tensor.Frame
	still  []byte
	played int
}

func newScene(t *testing.T, keys string) *scene {
	node, err := strict.Parse("motion", []byte(keys))
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{t: t, gate: Gate{Settings: Defaults}, still: make([]byte, width*height)}
	if keys != "true" && !node.Decode(&s.gate.Settings) {
		t.Fatal(node.Err())
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range s.still {
		s.still[i] = byte(80 + random.IntN(40))
	}
	s.frame = tensor.Frame{Format: plantest.Format("gray", width, height)}
	s.frame.Planes[0] = tensor.Plane{Data: slices.Clone(s.still), Stride: width}
	return s
}

func (s *scene) add(box image.Rectangle, levels func() int) {
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			s.frame.Planes[0].Data[y*width+x] += byte(levels())
		}
	}
}

func (s *scene) paint(x, y, w, h, levels int) {
	s.add(image.Rect(x, y, x+w, y+h), func() int { return levels })
}

// play returns which of its frames pass.
func (s *scene) play(frames int, paint func(n int)) (passed []int) {
	for n := range frames {
		copy(s.frame.Planes[0].Data, s.still)
		paint(n)
		if err := s.sketch.Draw(&s.frame, nil); err != nil {
			s.t.Fatal(err)
		}
		if s.gate.Passes(&s.sketch, time.Duration(s.played)*time.Second/rate) {
			passed = append(passed, n)
		}
		s.played++
	}
	return passed
}

func (s *scene) want(got []int, want ...int) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Errorf("frames %v passed, want %v", got, want)
	}
}

func TestNoiseAndPulsingLeaveOnlyTheHeartbeat(t *testing.T) {
	s, random := newScene(t, "{heartbeat: 2s}"), rand.New(rand.NewPCG(2, 2))
	s.want(s.play(41, func(n int) {
		s.add(image.Rect(0, 0, width, height), func() int { return random.IntN(17) - 8 + n%10/3 })
	}), 0, 20, 40)
}

func TestASmallObjectPassesWhereverItAppears(t *testing.T) {
	s, random := newScene(t, "true"), rand.New(rand.NewPCG(3, 3))
	s.play(1, func(int) {})
	for range 100 {
		x, y := random.IntN(width-12+1), random.IntN(height-16+1)
		s.want(s.play(4, func(n int) { s.paint(x, y, 12, 16, 40*(1-n/2)) }), 0, 2)
	}
}

func TestSlowChangeAddsUp(t *testing.T) {
	s := newScene(t, "{heartbeat: 1h}")
	s.want(s.play(60, func(n int) { s.paint(0, 0, width, height, n/2) }), 0, 26, 52)
	s = newScene(t, "{heartbeat: 1h}")
	if passed := s.play(100, func(n int) { s.paint(100+n/5, 160, 30, 30, 40) }); len(passed) < 5 || len(passed) > 10 {
		t.Errorf("frames %v passed", passed)
	}
}

func TestAClockIsLearnt(t *testing.T) {
	s := newScene(t, "{heartbeat: 1h}")
	clock := func(n int) { s.paint(560, 8, 16, 24, 50*(n/rate%3)) }
	s.want(s.play(120, clock), 0, 10, 20)
	s.want(s.play(30, func(n int) { clock(n); s.paint(300, 8, 16, 16, 50*(n/15)) }), 15)
	s = newScene(t, "{ignore_clocks: false}")
	s.want(s.play(60, clock), 0, 10, 20, 30, 40, 50)
	// What moves there is none, and neither is what blinks in the middle or all along the edge.
	for name, paint := range map[string]func(int){
		"moving": func(n int) { s.paint(560, 8, 16, 24, 50*(n/2%2)) },
		"middle": func(n int) { s.paint(560, 160, 16, 24, 50*(n/rate%2)) },
		"large":  func(n int) { s.paint(0, 8, width, 24, 50*(n/rate%2)) },
	} {
		s = newScene(t, "true")
		if len(s.play(100, paint)) < 10 {
			t.Errorf("the %s change was taken for a clock", name)
		}
	}
}

func TestHoldAreaAndIgnore(t *testing.T) {
	appears := func(s *scene, x, y, side int) []int {
		return s.play(10, func(n int) { s.paint(x, y, side, side, 50*min(n/3, 1)) })
	}
	s := newScene(t, "{hold: 300ms}")
	s.want(appears(s, 100, 100, 32), 0, 3, 4, 5)
	for side, want := range map[int][]int{40: {0}, 56: {0, 3}} {
		s = newScene(t, "{area: 0.01}")
		s.want(appears(s, 96, 96, side), want...)
	}
	for orientation, want := range map[tensor.Orientation][]int{{}: {0, 3}, {FlipY: true, Transpose: true}: {0}} {
		s = newScene(t, "{ignore: [{x: 220, y: 400, width: 60, height: 50}]}")
		s.frame.Format.Orientation = orientation
		s.want(appears(s, 408, 96, 32), want...)
	}
}

func TestNothingInAnIgnoredBoxCounts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		x, y := r.IntN(width-8), r.IntN(height-8)
		w, h := 1+r.IntN(min(width-x, 99)), 1+r.IntN(min(height-y, 99))
		s := newScene(t, fmt.Sprintf("{area: 0, ignore: [{x: %d, y: %d, width: %d, height: %d}]}", x, y, w, h))
		s.want(s.play(2, func(n int) { s.paint(x, y, w, h, 100*n) }), 0)
	}
}

func TestANewFormatOrAnOpenedGatePasses(t *testing.T) {
	s := newScene(t, "true")
	s.want(s.play(9, func(n int) {
		s.frame.Format.Width = width - 100*min(n/3, 1)
		if n == 6 {
			s.gate.Open()
		}
	}), 0, 3, 6)
}
