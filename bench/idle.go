package main

import (
	"fmt"
	"slices"
	"time"
)

const idleMethod = "RTSP cameras of %s with a keyframe every %d s, on one core. " +
	"A still camera is taken by a daemon with `motion: {idle: 2s}`, and at the same time by a loop that only decodes. " +
	"Busy cameras show movement for 6 s of each minute, at %d frames a second, and take turns at it. " +
	"A gated script decodes every frame, and makes a tensor if a grid of its pixels has changed. " +
	"The cameras on a core are worked out from the CPU time of %d."

const (
	keyframeSeconds = 2
	busyRate        = 15
	busyCameras     = 5
	idleStream      = yoloStream + ", motion: {idle: 2s}"
	settling        = 5 * time.Second // until a still camera is asleep
)

func timeIdle(sc *scope) {
	s := newSection(sc, "idle", "Still scenes", fmt.Sprintf(idleMethod, clip1080, keyframeSeconds, busyRate, busyCameras))
	leaveFirstCore(sc)
	sc.run("still", func(sc *scope) { timeStillCamera(sc, s) })
	sc.run("busy", func(sc *scope) { timeBusyCameras(sc, s) })
}

func timeStillCamera(sc *scope, s *section) {
	t := s.table("Frames a second", "Mbit/s", "Decoding: CPU ms a second", "streamd", "Ratio")
	for _, rate := range []int{15, 30} {
		sc.run(fmt.Sprint(rate), func(sc *scope) {
			c := clip1080.atRest().withGOP(keyframeSeconds * rate)
			ours := &observation{contestant: newContestant(1), site: newSite(sc, c, rate, 1)}
			alone := &observation{contestant: newContestant(1), site: newSite(sc, c, rate, 1)}
			ours.daemon(sc, 1, ours.site.urls, idleStream).listen(sc)
			alone.run(sc, newProcess(1, peerEnvironment, "bin/decode-alone", alone.site.urls[0]))
			time.Sleep(settling)
			observe(sc, 2*keyframeSeconds**rounds, ours, alone)
			t.add(rate, c.megabits(sc, rate), 1000*alone.load, 1000*ours.load, ours.load/alone.load)
			s.atMost(fmt.Sprintf("A still camera at %d frames/s over decoding it", rate), ours.load/alone.load, 0.2)
		})
	}
}

func timeBusyCameras(sc *scope, s *section) {
	const minute, busy = 60 * busyRate, 6 * busyRate // in frames
	const turn = minute / busyCameras
	c := clip1080.withGOP(keyframeSeconds * busyRate)
	scene := slices.Concat(slices.Repeat(c.atRest().footage(sc), (minute-busy)/c.frames()),
		slices.Repeat(c.footage(sc), busy/c.frames()))
	var all []footage
	for i := range busyCameras {
		all = append(all, slices.Concat(scene[i*turn:], scene[:i*turn]))
	}
	t := s.table("Contestant", "Tensors a second from each", "CPU ms a second for each", "Cameras on a core")
	var loads []float64
	for _, name := range []string{streamd, "PyAV, gated", "OpenCV, gated"} {
		sc.run(name, func(sc *scope) {
			o := &observation{site: newSiteOf(sc, busyRate, all)}
			if name == streamd {
				o.contestant = newContestant(busyCameras).daemon(sc, 1, o.site.urls, idleStream).listen(sc)
			} else {
				o.contestant = startContestant(sc, name, 1, c, o.site.urls)
			}
			time.Sleep(settling)
			observe(sc, turn/busyRate*max(1, *rounds-1), o) // in any turn, one camera has its busy seconds
			t.add(name, o.frames, 1000*o.load/busyCameras, busyCameras/o.load)
			loads = append(loads, o.load)
		})
	}
	if len(loads) == 3 {
		s.atLeast("Cameras on a core over the best gated script's", min(loads[1], loads[2])/loads[0], 3)
	}
}
