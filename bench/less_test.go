package bench

import (
	"cmp"
	"testing"
)

func BenchmarkLess(b *testing.B) {
	s := newSection(b, "less", "Decoding less", "A daemon for each row takes an RTSP camera of "+clip1080.String()+" to `yolo`. "+
		"It sends 30 frames a second, with a keyframe every second and no B-frames. The daemons of a scene share one core, at the same time.")
	t := s.table("Scene", "Mbit/s", "Keys", "Tensors a second", "CPU ms a second", "Share of taking all")
	stepAside(b)
	for _, scene := range []struct {
		name string
		clip
		keys []string
	}{
		{"moving", clip1080, []string{"", "keyframes_only: true", "fps: 1", "fps: 5"}},
		{"still", clip1080.atRest(), []string{"", "motion: true"}},
	} {
		step(b, scene.name, func(b *testing.B) {
			var watches []*watch
			for _, keys := range scene.keys {
				site := newSite(b, scene.clip, lap, 1)
				watches = append(watches, &watch{contestant: newContestant(1).daemon(b, 1, site.urls, yoloStream+", "+keys, "").listen(b), site: site})
			}
			observe(b, 4**rounds, watches...)
			for i, w := range watches {
				share := w.load / watches[0].load
				t.add(scene.name, scene.megabits(b, lap), cmp.Or(scene.keys[i], "none"), w.frames, 1000*w.load, share)
				if scene.keys[i] == "keyframes_only: true" {
					s.atMost("`keyframes_only` over decoding all", share, 0.2)
				}
			}
		})
	}
}
