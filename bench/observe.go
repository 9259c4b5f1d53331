package main

import (
	"math"
	"slices"
	"time"
)

// observation is a contestant at a site's cameras, and what observe found.
type observation struct {
	*contestant
	site *site

	load           float64 // the share of a core
	cost           float64 // CPU milliseconds for each frame that came out
	frames         float64 // that came out, for each camera and second
	share, slowest float64 // of the frames sent, that came out: in all, and of the worst camera
}

func (o *observation) holds() bool { return o.share >= 0.99 && o.slowest >= 0.9 }

// observe lets contestants warm up, and then measures them all over the same seconds.
func observe(sc *scope, seconds int, observations ...*observation) {
	for _, o := range observations {
		// An overloaded contestant may never get round to every camera.
		if !o.reaches(sc, 1, 15*time.Second) && o.total(sc) == 0 {
			sc.Fatalf("nothing comes from %.200s", o.processes[0])
		}
	}
	time.Sleep(max(time.Second, 4*time.Second/time.Duration(observations[0].site.rate)))
	before := lags(sc, observations)
	spent, done := make([]float64, len(observations)), make([]int, len(observations))
	for i, o := range observations {
		spent[i], done[i] = o.milliseconds(sc), o.total(sc)
	}
	start := time.Now()
	time.Sleep(time.Duration(seconds)*time.Second - lagTime)
	after := lags(sc, observations)
	elapsed := time.Since(start).Seconds()
	for i, o := range observations {
		milliseconds := o.milliseconds(sc) - spent[i]
		frames := float64(o.total(sc) - done[i])
		cameras := float64(len(o.site.cameras))
		o.load = milliseconds / 1000 / elapsed
		o.cost = milliseconds / frames
		o.frames = frames / cameras / elapsed
		o.share, o.slowest = 0, 1
		for n := range o.site.cameras {
			share := 1 - float64(after[i][n]-before[i][n])/float64(seconds*o.site.rate)
			o.share += share / cameras
			o.slowest = min(o.slowest, share)
		}
	}
}

const lagTime = time.Second

// lags returns by how many frames each contestant is behind each camera, whether they are late or lost. It takes the
// least over a while, which leaves out those that are only under way.
func lags(sc *scope, observations []*observation) (least [][]int) {
	for _, o := range observations {
		least = append(least, slices.Repeat([]int{math.MaxInt}, len(o.site.cameras)))
	}
	for end := time.Now().Add(lagTime); time.Now().Before(end); time.Sleep(7 * time.Millisecond) {
		for i, o := range observations {
			_, counts := o.tally(sc)
			for n, camera := range o.site.cameras {
				least[i][n] = min(least[i][n], int(camera.sent.Load())-counts[n])
			}
		}
	}
	return least
}
