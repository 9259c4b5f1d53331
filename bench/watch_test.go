package bench

import (
	"math"
	"slices"
	"testing"
	"time"
)

// watch is a contestant at a site's cameras, and what observe found.
type watch struct {
	*contestant
	site *site

	load           float64 // the share of a core
	cost           float64 // CPU milliseconds for each frame that came out
	frames         float64 // that came out, for each camera and second
	share, slowest float64 // of the frames sent, that came out: in all, and of the worst camera
}

func (w *watch) holds() bool { return w.share >= 0.99 && w.slowest >= 0.9 }

// observe lets contestants warm up, and then measures them all over the same seconds.
func observe(b *testing.B, seconds int, watches ...*watch) {
	for _, w := range watches {
		// An overloaded contestant may never get round to every camera.
		if !w.reaches(b, 1, 15*time.Second) && w.total(b) == 0 {
			b.Fatalf("nothing comes from %.200s", w.processes[0])
		}
	}
	time.Sleep(max(time.Second, 4*time.Second/time.Duration(watches[0].site.rate)))
	before, spent, done := lags(b, watches), make([]float64, len(watches)), make([]int, len(watches))
	for i, w := range watches {
		spent[i], done[i] = w.milliseconds(b), w.total(b)
	}
	start := time.Now()
	time.Sleep(time.Duration(seconds)*time.Second - lagTime)
	after := lags(b, watches)
	elapsed := time.Since(start).Seconds()
	for i, w := range watches {
		spent, done, cameras := w.milliseconds(b)-spent[i], float64(w.total(b)-done[i]), float64(len(w.site.cameras))
		w.load, w.cost, w.frames, w.share, w.slowest = spent/1000/elapsed, spent/done, done/cameras/elapsed, 0, 1
		for n := range w.site.cameras {
			share := 1 - float64(after[i][n]-before[i][n])/float64(seconds*w.site.rate)
			w.share, w.slowest = w.share+share/cameras, min(w.slowest, share)
		}
	}
}

const lagTime = time.Second

// lags returns by how many frames each contestant is behind each camera, whether they are late or lost. It takes the
// least over a while, which leaves out those that are only under way.
func lags(b *testing.B, watches []*watch) (least [][]int) {
	for _, w := range watches {
		least = append(least, slices.Repeat([]int{math.MaxInt}, len(w.site.cameras)))
	}
	for end := time.Now().Add(lagTime); time.Now().Before(end); time.Sleep(7 * time.Millisecond) {
		for i, w := range watches {
			_, counts := w.tally(b)
			for n, camera := range w.site.cameras {
				least[i][n] = min(least[i][n], int(camera.sent.Load())-counts[n])
			}
		}
	}
	return least
}

func percent(share float64) string { return figure(100*share) + "%" }
