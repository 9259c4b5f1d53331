package main

import (
	"fmt"
	"slices"
	"time"
)

const latencyMethod = "From an RTSP camera's sending a frame of %s to a Python program's holding its `yolo` tensor, " +
	"on one core: %d frames, at 30 a second. " +
	"FFmpeg's demuxer, which the peers use, holds each frame until the next comes."

func timeLatency(sc *scope) {
	count := 100 * *rounds
	s := newSection(sc, "latency", "Latency", fmt.Sprintf(latencyMethod, clip1080, count))
	t := s.table("Contestant", "Median ms", "99th percentile")
	leaveFirstCore(sc)
	for _, name := range []string{streamd, "PyAV", "OpenCV"} {
		sc.run(name, func(sc *scope) {
			delays := delaysOf(sc, name, count)
			t.add(name, median(delays), delays[(len(delays)-1)*99/100].Seconds()*1000)
		})
	}
}

// delaysOf returns them sorted. A tensor's corner tells which frame of the clip it is.
func delaysOf(sc *scope, name string, count int) (delays []time.Duration) {
	const warmUp = 2 * lap
	site := newSite(sc, clip1080.withNumbers(), lap, 1)
	c := newContestant(1)
	if name == streamd {
		c.daemon(sc, 1, site.urls, yoloStream)
		c.run(sc, script(1, "subscribe", clip1080, c.conn.ConnectedUrl()))
	} else {
		c.run(sc, script(1, name, clip1080, site.urls...))
	}
	c.await(sc, warmUp)
	camera := site.cameras[0]
	first := camera.sent.Load()
	for n := warmUp; n < warmUp+count; n++ {
		c.await(sc, n+1)
		results, _ := c.tally(sc)
		if number := results[n].value; number >= lap || number == results[n-1].value {
			sc.Fatalf("a frame's number is misread as %d", number)
		}
		delays = append(delays, time.Duration(results[n].nanoseconds-camera.sentAt[results[n].value].Load()))
	}
	slices.Sort(delays)
	if sent := int(camera.sent.Load() - first); delays[0] <= 0 || count < sent*95/100 {
		sc.Fatalf("the machine cannot keep up: %d of %d frames came out, one after %v", count, sent, delays[0])
	}
	return delays
}
