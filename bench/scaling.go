package main

import (
	"fmt"
	"slices"
	"time"
)

const streamsMethod = "One core takes RTSP cameras of %s to `yolo`, at %d frames a second so that 200 can fit. " +
	"streamd has two slots of shared memory for each."

func timeStreams(sc *scope) {
	const rate = 2
	s := newSection(sc, "streams", "Many streams", fmt.Sprintf(streamsMethod, clip360, rate))
	t := s.table("Cameras", "Contestant", "CPU ms a frame", "Peak MB", "For each", "Frames out", "Of the slowest camera",
		"All play after, s", "Frames lost in starting")
	leaveFirstCore(sc)
	for _, count := range []int{1, 20, 200} {
		for _, name := range []string{streamd, "OpenCV"} {
			sc.run(fmt.Sprint(name, "-", count), func(sc *scope) {
				o := &observation{site: newSite(sc, clip360, rate, count)}
				began := time.Now()
				if name == streamd {
					o.contestant = newContestant(count).daemon(sc, 1, o.site.urls, yoloStream, "slots: 2").listen(sc)
				} else {
					o.contestant = startContestant(sc, name, 1, clip360, o.site.urls)
				}
				o.reaches(sc, 1, time.Minute)
				starting := time.Since(began).Seconds()
				o.reaches(sc, count/10, time.Minute) // at first, taking gigabytes of fresh memory can fill the core
				lost := 0
				for _, lag := range lags(sc, []*observation{o})[0] {
					lost += lag
				}
				observe(sc, 2**rounds, o)
				peak := o.peakMegabytes(sc)
				t.add(count, name, o.cost, peak, peak/float64(count), percent(o.share), percent(o.slowest),
					starting, lost)
			})
		}
	}
}

const coresMethod = "Frames a second from four unpaced files of %s to `yolo`. " +
	"The two take turns of a second. Cameras would need a third core."

func timeCores(sc *scope) {
	s := newSection(sc, "cores", "From one core to two", fmt.Sprintf(coresMethod, clip1080))
	t := s.table("Contestant", "One core", "Two", "Ratio")
	leaveFirstCore(sc)
	files := slices.Repeat([]string{clip1080.file(sc, 20**rounds)}, 4)
	for _, name := range []string{streamd, "OpenCV"} {
		sc.run(name, func(sc *scope) {
			var entries [2]*contestant
			var rates [2]float64
			for i := range entries {
				entries[i] = startContestant(sc, name, i+1, clip1080, files)
				entries[i].await(sc, checkedFrame)
				entries[i].processes[0].pause(sc)
			}
			for range *rounds {
				for i, c := range entries {
					done := c.total(sc)
					start := time.Now()
					c.processes[0].resume(sc)
					time.Sleep(time.Second)
					c.processes[0].pause(sc)
					rates[i] += float64(c.total(sc)-done) / time.Since(start).Seconds() / float64(*rounds)
				}
			}
			t.add(name, rates[0], rates[1], rates[1]/rates[0])
		})
	}
}
