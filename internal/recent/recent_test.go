package recent

import (
	"math"
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func rateOf(w *Window[int], now time.Time) float64 {
	first, last, seconds := w.Span(now)
	return Per(float64(last-first), seconds)
}

func TestARateIsRightBetweenEventsAndEndsWithThem(t *testing.T) {
	for _, c := range []struct {
		perSecond float64
		together  int // events at each time, as from several cameras
	}{{1000, 1}, {30, 1}, {2, 2}, {0.1, 1}, {0.03, 1}, {0.03, 3}} {
		var w Window[int]
		interval, want := time.Duration(float64(time.Second)/c.perSecond), c.perSecond*float64(c.together)
		now, count := start, 0
		for ; now.Sub(start) < max(time.Minute, 30*interval); now = now.Add(interval) {
			for range c.together {
				count++
				w.Note(now, count)
			}
			isKnown := now.Sub(start) >= max(2*time.Second, interval)
			if got := rateOf(&w, now.Add(interval*9/10)); isKnown && math.Abs(got/want-1) > 1e-3 {
				t.Fatalf("%v: after %s the rate is %g", c, now.Sub(start), got)
			}
		}
		if got := rateOf(&w, now.Add(max(11*time.Second, 2*interval))); got != 0 || len(w.marks) > steps {
			t.Errorf("%v: the rate stays %g, with %d marks", c, got, len(w.marks))
		}
	}
}

func TestTwoEventsAroundTheFirstStepsEndMakeNoSpike(t *testing.T) {
	var w Window[int]
	for i, milliseconds := range []time.Duration{0, 500, 999, 1000, 1500, 2000, 2500} {
		now := start.Add(milliseconds * time.Millisecond)
		w.Note(now, i)
		if got := rateOf(&w, now); got > 3 || milliseconds >= 2000 && got < 2 {
			t.Errorf("after %d ms the rate is %g", milliseconds, got)
		}
	}
}

func TestAStopwatchCountsOverlapsOnce(t *testing.T) {
	var s Stopwatch
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	s.Start(at(0))
	s.Start(at(1))
	s.Stop(at(2))
	s.Stop(at(3))
	s.Start(at(10))
	if got := s.Total(at(12)); got != 5*time.Second {
		t.Errorf("the total is %s", got)
	}
}
