package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func BenchmarkStreams(b *testing.B) {
	const rate = 2
	t := newSection(b, "streams", "Many streams", fmt.Sprintf("One core takes RTSP cameras of %s to `yolo`, at %d frames a second so that 200 can fit. "+
		"streamd has two slots of shared memory for each.", clip360, rate)).
		table("Cameras", "Contestant", "CPU ms a frame", "Peak MB", "For each", "Frames out", "Of the slowest camera")
	stepAside(b)
	for _, count := range []int{1, 20, 200} {
		for _, name := range []string{streamd, "OpenCV"} {
			step(b, fmt.Sprint(name, "-", count), func(b *testing.B) {
				w := &watch{site: newSite(b, clip360, rate, count)}
				if name == streamd {
					w.contestant = newContestant(count).daemon(b, 1, w.site.urls, yoloStream, "slots: 2").listen(b)
				} else {
					w.contestant = enter(b, name, 1, clip360, w.site.urls)
				}
				w.reaches(b, count/10, time.Minute) // at first, taking gigabytes of fresh memory can fill the core
				observe(b, 2**rounds, w)
				t.add(count, name, w.cost, w.peakMegabytes(b), w.peakMegabytes(b)/float64(count), percent(w.share), percent(w.slowest))
			})
		}
	}
}

func BenchmarkCores(b *testing.B) {
	t := newSection(b, "cores", "From one core to two", "Frames a second from four unpaced files of "+clip1080.String()+" to `yolo`. "+
		"The two take turns of a second. Cameras would need a third core.").table("Contestant", "One core", "Two", "Ratio")
	stepAside(b)
	files := slices.Repeat([]string{clip1080.file(b, 20**rounds)}, 4)
	for _, name := range []string{streamd, "OpenCV"} {
		step(b, name, func(b *testing.B) {
			var entries [2]*contestant
			var rates [2]float64
			for i := range entries {
				entries[i] = enter(b, name, i+1, clip1080, files)
				entries[i].await(b, checkedFrame)
				entries[i].processes[0].pause(b)
			}
			for range *rounds {
				for i, c := range entries {
					done, start := c.total(b), time.Now()
					c.processes[0].resume(b)
					time.Sleep(time.Second)
					c.processes[0].pause(b)
					rates[i] += float64(c.total(b)-done) / time.Since(start).Seconds() / float64(*rounds)
				}
			}
			t.add(name, rates[0], rates[1], rates[1]/rates[0])
		})
	}
}
