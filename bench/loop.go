package main

import (
	"fmt"
)

const loopMethod = "%d RTSP cameras of %s at %d frames a second, to boxes in a Python program, " +
	"with a model that returns a ready array. " +
	"For streamd that is three processes: the daemon with no `transport` set, " +
	"the model behind `serve`, and a subscriber. " +
	"The OpenCV script is one, with NumPy and `NMSBoxesBatched`. Both share one core, at the same time."

func timeLoop(sc *scope) {
	const cameras, rate, objects = 2, 5, 10
	s := newSection(sc, "loop", "Cameras to detections", fmt.Sprintf(loopMethod, cameras, clip1080, rate))
	t := s.table("The model returns", "Contestant", "CPU ms a frame", "Over streamd", "Peak MB", "Frames out")
	leaveFirstCore(sc)
	replies := []struct{ format, size string }{{"yolov8", "84×8400 floats"}, {"end_to_end", "300×6 floats"}}
	for _, reply := range replies {
		sc.run(reply.format, func(sc *scope) {
			ours := &observation{contestant: newContestant(cameras), site: newSite(sc, clip1080, rate, cameras)}
			theirs := &observation{contestant: newContestant(cameras), site: newSite(sc, clip1080, rate, cameras)}
			ours.daemon(sc, 1, ours.site.urls, "pipeline: [yolo, detect: model, nms: {format: "+reply.format+"}]")
			for _, role := range []string{"serve", "subscribe"} {
				ours.run(sc, script(1, role, clip1080, ours.conn.ConnectedUrl(), "--reply", reply.format))
			}
			theirs.run(sc, script(1, "OpenCV", clip1080, append(theirs.site.urls, "--reply", reply.format)...))
			observe(sc, 4**rounds, ours, theirs)
			for i, o := range []*observation{ours, theirs} {
				name := []string{streamd, "OpenCV"}[i]
				results, _ := o.tally(sc)
				if found := results[len(results)-1].value; found != objects {
					sc.Fatalf("%s finds %d boxes, and there are %d", name, found, objects)
				}
				label := "`" + reply.format + "`, " + reply.size
				t.add(label, name, o.cost, o.cost/ours.cost, o.peakMegabytes(sc), percent(o.share))
			}
			s.atMost("Cameras to boxes over the script's CPU time, `"+reply.format+"`", ours.cost/theirs.cost, 0.85)
			for i, name := range []string{"daemon", "model", "subscriber"} {
				sc.logf("the %s took %v in all", name, ours.processes[i].spent(sc))
			}
		})
	}
}
