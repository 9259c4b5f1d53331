package bench

import (
	"fmt"
	"math"
	"testing"
)

func BenchmarkCameras(b *testing.B) { atEachLevel(b, timeCameras) }

func timeCameras(b *testing.B) {
	s := newSection(b, "cameras", "Cameras on one core", "The most loopback RTSP cameras that one core takes to `yolo` at their full rate, found by running them: "+
		fmt.Sprintf("over %d s, or %d s at the higher rate, 99%% of the frames must come out, and 90%% of each camera's. ", secondsToHold(10), secondsToHold(lap))+
		"The cameras are on another core. A peer is a Python script with a thread for each camera.")
	t := s.table("Cameras", "Mbit/s", "Contestant", "Held", "CPU ms a frame", "Share of the core", "Peak MB", "Frames out with one more")
	stepAside(b)
	// A core holds so few at 30 frames a second that a ratio of whole cameras would say little.
	for _, kind := range []struct {
		clip
		rate int
	}{{clip1080, 10}, {clip360, 30}} {
		step(b, kind.name(), func(b *testing.B) {
			label := fmt.Sprintf("%s at %d frames/s", kind.clip, kind.rate)
			searches := []*search{{name: streamd}, {name: "PyAV"}, {name: "OpenCV"}}
			for open := true; open && !b.Failed(); {
				open = false
				for _, search := range searches {
					open = search.advance(b, kind.clip, kind.rate) || open
				}
			}
			for _, found := range searches {
				t.add(label, kind.megabits(b, kind.rate), found.name, found.held, found.best.cost, percent(found.best.load), found.megabytes, percent(found.shareOfTooMany))
				if kind.clip == clip1080 {
					s.Chart = chart{"RTSP cameras held by one core, " + label + ": more is better", append(s.Chart.Bars, bar{found.name, float64(found.held)})}
				}
			}
			best := max(searches[1].held, searches[2].held)
			s.above("Cameras held over the best script's, "+label, float64(searches[0].held)/float64(best), 1)
		})
	}
}

func secondsToHold(rate int) int { return max(2, *rounds*min(2, lap/rate)) }

// search ends when it has run a number of cameras that are held, and one more that are not.
type search struct {
	name           string
	held, tooMany  int
	guess          float64
	best           watch
	megabytes      float64
	shareOfTooMany float64
}

const firstTrial = 6

// advance runs one trial, if any is left.
func (s *search) advance(b *testing.B, c clip, rate int) (ran bool) {
	if s.tooMany == s.held+1 {
		return false
	}
	count := max(s.held+1, int(s.guess))
	if s.guess == 0 {
		count = firstTrial
	} else if s.tooMany > 0 {
		count = min(count, s.tooMany-1)
	}
	step(b, fmt.Sprint(s.name, "-", count), func(b *testing.B) {
		site := newSite(b, c, rate, count)
		w := &watch{contestant: enter(b, s.name, 1, c, site.urls), site: site}
		observe(b, secondsToHold(rate), w)
		b.Logf("%s of the frames and %s of the slowest camera's came out, with %s of the core", percent(w.share), percent(w.slowest), percent(w.load))
		if ran, s.guess = true, math.Max(1, float64(count)*w.share/w.load); w.holds() {
			s.held, s.best, s.megabytes = count, *w, w.peakMegabytes(b)
		} else {
			s.tooMany, s.shareOfTooMany = count, w.share
		}
	})
	return ran
}
