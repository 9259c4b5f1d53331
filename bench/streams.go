package main

import (
	"fmt"
	"time"
)

const streamsMethod = "One core takes RTSP cameras to `yolo`, at rates low enough for all to fit. " +
	"streamd has `transport: shm` with the default slots, and a Go subscriber on another core takes each tensor. " +
	"The smallest cameras go to a tensor of 320×320."

// cameraSet is so many cameras of one kind.
type cameraSet struct {
	clip
	rate, count int
}

func (c cameraSet) String() string {
	return fmt.Sprintf("%d of %s at %d frames/s", c.count, c.size(), c.rate)
}

func timeStreams(sc *scope) {
	s := newSection(sc, "streams", "Many streams", streamsMethod)
	t := s.table(watchedHead...)
	leaveFirstCore(sc)
	for _, c := range []cameraSet{{clip1080, 5, 14}, {clip360, 2, 1}, {clip360, 2, 14}, {clip360, 2, 200}} {
		sc.run(fmt.Sprint(c.name(), "-", c.count), func(sc *scope) {
			ours := c.watch(sc, t, streamd, yoloStream)
			theirs := c.watch(sc, t, "OpenCV", "")
			if c.count > 1 {
				s.atMost("Memory over the OpenCV script's, "+c.String(), ours.megabytes/theirs.megabytes, 1.1)
			}
		})
	}
	sc.run("thousand", func(sc *scope) {
		const keys = "transport: shm, pipeline: [letterbox: {width: 320, height: 320}, " +
			"to_dtype: {dtype: float32, scale: true}, layout: nchw]"
		few := cameraSet{clip180, 1, 20}.watch(sc, t, streamd, keys)
		many := cameraSet{clip180, 1, 1000}.watch(sc, t, streamd, keys)
		s.atMost("A frame's cost with 1,000 cameras over that with 20", many.cost/few.cost, 1)
		s.atLeast("The share of 1,000 cameras' frames that come out", many.share, 1)
	})
}

var watchedHead = []string{"Cameras", "Contestant", "CPU ms a frame", "Peak MB", "For each", "Frames out",
	"Of the slowest camera", "All play after, s", "Frames lost in starting"}

type watched struct{ cost, load, share, megabytes float64 }

// watch runs one contestant alone, and adds its row to a table.
func (c cameraSet) watch(sc *scope, t *table, name, keys string) (result watched) {
	sc.run(fmt.Sprint(name, "-", c.count), func(sc *scope) {
		o := &observation{site: newSite(sc, c.clip, c.rate, c.count)}
		began := time.Now()
		if name == streamd {
			o.contestant = newContestant(c.count).daemon(sc, 1, o.site.urls, keys).read(sc)
		} else {
			o.contestant = startContestant(sc, name, 1, c.clip, o.site.urls)
		}
		o.reaches(sc, 1, time.Minute)
		starting := time.Since(began).Seconds()
		o.reaches(sc, 5, time.Minute) // at first, taking gigabytes of fresh memory can fill the core
		lost := 0
		for _, lag := range lags(sc, []*observation{o})[0] {
			lost += lag
		}
		observe(sc, 2**rounds, o)
		peak := o.peakMegabytes(sc)
		t.add(c, name, o.cost, peak, peak/float64(c.count), percent(o.share), percent(o.slowest), starting, lost)
		result = watched{o.cost, o.load, o.share, peak}
	})
	return result
}

const sizingMethod = "Runs of two and of four RTSP cameras give the cost of a frame and the memory of a camera. " +
	"By the rule, a core then takes as many cameras as need 700 ms of it a second. That many are run."

func checkSizing(sc *scope) {
	const rate, budget = 10, 700
	s := newSection(sc, "sizing", "The sizing rule", sizingMethod)
	runs := s.table(watchedHead...)
	t := s.table("Cameras by the rule", "Share of the core", "Frames out", "MB by the rule", "Peak MB")
	leaveFirstCore(sc)
	for _, c := range []clip{clip1080, clip360} {
		sc.run(c.name(), func(sc *scope) {
			two := cameraSet{c, rate, 2}.watch(sc, runs, streamd, yoloStream)
			four := cameraSet{c, rate, 4}.watch(sc, runs, streamd, yoloStream)
			full := cameraSet{c, rate, int(budget / (rate * four.cost))}
			foreseen := four.megabytes + float64(full.count-4)*(four.megabytes-two.megabytes)/2
			got := full.watch(sc, runs, streamd, yoloStream)
			t.add(full, percent(got.load), percent(got.share), foreseen, got.megabytes)
			s.atLeast("Frames out of the cameras that the rule allows, "+c.size(), got.share, 0.99)
		})
	}
}
