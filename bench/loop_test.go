package bench

import (
	"fmt"
	"testing"
)

func BenchmarkLoop(b *testing.B) {
	const cameras, rate, objects = 2, 5, 10
	t := newSection(b, "loop", "Cameras to detections", fmt.Sprintf("%d RTSP cameras of %s at %d frames a second, to boxes in a Python program, "+
		"with a model that returns a ready array. For streamd that is three processes: the daemon, the model behind `serve`, and a subscriber. "+
		"The OpenCV script is one, with NumPy and `NMSBoxesBatched`. Both share one core, at the same time.", cameras, clip1080, rate)).
		table("The model returns", "Contestant", "CPU ms a frame", "Over streamd", "Peak MB", "Frames out")
	stepAside(b)
	for _, reply := range []struct{ format, size string }{{"yolov8", "84×8400 floats"}, {"end_to_end", "300×6 floats"}} {
		step(b, reply.format, func(b *testing.B) {
			ours, theirs := &watch{site: newSite(b, clip1080, rate, cameras)}, &watch{site: newSite(b, clip1080, rate, cameras)}
			ours.contestant = newContestant(cameras).daemon(b, 1, ours.site.urls, "pipeline: [yolo, detect: model, nms: {format: "+reply.format+"}]", "")
			for _, role := range []string{"serve", "subscribe"} {
				ours.run(b, script(1, role, clip1080, ours.conn.ConnectedUrl(), "--reply", reply.format))
			}
			theirs.contestant = newContestant(cameras).run(b, script(1, "OpenCV", clip1080, append(theirs.site.urls, "--reply", reply.format)...))
			observe(b, 4**rounds, ours, theirs)
			for i, w := range []*watch{ours, theirs} {
				name := []string{streamd, "OpenCV"}[i]
				results, _ := w.tally(b)
				if found := results[len(results)-1].value; found != objects {
					b.Fatalf("%s finds %d boxes, and there are %d", name, found, objects)
				}
				t.add("`"+reply.format+"`, "+reply.size, name, w.cost, w.cost/ours.cost, w.peakMegabytes(b), percent(w.share))
			}
			for i, name := range []string{"daemon", "model", "subscriber"} {
				b.Logf("the %s took %v in all", name, ours.processes[i].spent(b))
			}
		})
	}
}
