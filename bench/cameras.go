package main

import (
	"fmt"
	"math"
)

const camerasMethod = "The most loopback RTSP cameras that one core takes to `yolo` at their full rate, " +
	"found by running them: over %d s, or %d s at the higher rate, 99%% of the frames must come out, " +
	"and 90%% of each camera's. The cameras are on another core. " +
	"A peer is a Python script with a thread for each camera."

func timeCameras(sc *scope) {
	method := fmt.Sprintf(camerasMethod, secondsToHold(10), secondsToHold(lap))
	s := newSection(sc, "cameras", "Cameras on one core", method)
	t := s.table("Cameras", "Mbit/s", "Contestant", "Held", "CPU ms a frame", "Share of the core", "Peak MB",
		"Frames out with one more")
	leaveFirstCore(sc)
	// A core holds so few at 30 frames a second that a ratio of whole cameras would say little.
	for _, kind := range []struct {
		clip
		rate int
	}{{clip1080, 10}, {clip360, 30}} {
		sc.run(kind.name(), func(sc *scope) {
			label := fmt.Sprintf("%s at %d frames/s", kind.clip, kind.rate)
			searches := searchInTurns(sc, kind.clip, kind.rate)
			for _, found := range searches {
				t.add(label, kind.megabits(sc, kind.rate), found.name, found.held, found.best.cost,
					percent(found.best.load), found.megabytes, percent(found.shareOfTooMany))
				if kind.clip == clip1080 {
					s.plot("RTSP cameras held by one core, "+label+": more is better", found.name, float64(found.held))
				}
			}
			best := max(searches[1].held, searches[2].held)
			s.overOne("Cameras held over the best script's, "+label, float64(searches[0].held)/float64(best))
		})
	}
}

func secondsToHold(rate int) int { return max(2, *rounds*min(2, lap/rate)) }

// search ends when it has run a number of cameras that are held, and one more that are not.
type search struct {
	name           string
	held, tooMany  int
	guess          float64
	best           observation
	megabytes      float64
	shareOfTooMany float64
}

func searchInTurns(sc *scope, c clip, rate int) []*search {
	searches := []*search{{name: streamd}, {name: "PyAV"}, {name: "OpenCV"}}
	for open := true; open && !sc.failed.Load(); {
		open = false
		for _, search := range searches {
			if search.advance(sc, c, rate) {
				open = true
			}
		}
	}
	return searches
}

const firstTrial = 6

// advance runs one trial, if any is left.
func (s *search) advance(sc *scope, c clip, rate int) (ran bool) {
	if s.tooMany == s.held+1 {
		return false
	}
	count := max(s.held+1, int(s.guess))
	if s.guess == 0 {
		count = firstTrial
	} else if s.tooMany > 0 {
		count = min(count, s.tooMany-1)
	}
	return sc.run(fmt.Sprint(s.name, "-", count), func(sc *scope) {
		site := newSite(sc, c, rate, count)
		o := &observation{contestant: startContestant(sc, s.name, 1, c, site.urls), site: site}
		observe(sc, secondsToHold(rate), o)
		sc.logf("%s of the frames and %s of the slowest camera's came out, with %s of the core",
			percent(o.share), percent(o.slowest), percent(o.load))
		s.guess = math.Max(1, float64(count)*o.share/o.load)
		if o.holds() {
			s.held, s.best = count, *o
			s.megabytes = o.peakMegabytes(sc)
		} else {
			s.tooMany, s.shareOfTooMany = count, o.share
		}
	})
}
