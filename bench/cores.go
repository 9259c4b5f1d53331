package main

import (
	"fmt"
	"slices"
	"time"
)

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
