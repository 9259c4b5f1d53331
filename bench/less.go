package main

import (
	"cmp"
	"fmt"
)

const lessMethod = "A daemon for each row takes an RTSP camera of %s to `yolo`. " +
	"It sends 30 frames a second, with a keyframe every second and no B-frames. " +
	"The daemons of a scene share one core, at the same time."

func timeDecodingLess(sc *scope) {
	s := newSection(sc, "less", "Decoding less", fmt.Sprintf(lessMethod, clip1080))
	t := s.table("Scene", "Mbit/s", "Keys", "Tensors a second", "CPU ms a second", "Share of taking all")
	leaveFirstCore(sc)
	for _, scene := range []struct {
		name string
		clip
		keys []string
	}{
		{"moving", clip1080, []string{"", "keyframes_only: true", "fps: 1", "fps: 5"}},
		{"still", clip1080.atRest(), []string{"", "motion: true"}},
	} {
		sc.run(scene.name, func(sc *scope) {
			var observations []*observation
			for _, keys := range scene.keys {
				site := newSite(sc, scene.clip, lap, 1)
				daemon := newContestant(1).daemon(sc, 1, site.urls, yoloStream+", "+keys).listen(sc)
				observations = append(observations, &observation{contestant: daemon, site: site})
			}
			observe(sc, 4**rounds, observations...)
			for i, o := range observations {
				share := o.load / observations[0].load
				t.add(scene.name, scene.megabits(sc, lap), cmp.Or(scene.keys[i], "none"), o.frames, 1000*o.load, share)
				if scene.keys[i] == "keyframes_only: true" {
					s.atMost("`keyframes_only` over decoding all", share, 0.2)
				}
			}
		})
	}
}
