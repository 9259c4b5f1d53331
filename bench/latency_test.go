package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func BenchmarkLatency(b *testing.B) {
	count := 100 * *rounds
	t := newSection(b, "latency", "Latency", fmt.Sprintf("From an RTSP camera's sending a frame of %s to a Python program's holding its `yolo` tensor, "+
		"on one core: %d frames, at 30 a second. FFmpeg's demuxer, which the peers use, holds each frame until the next comes.", clip1080, count)).
		table("Contestant", "Median ms", "99th percentile")
	stepAside(b)
	for _, name := range []string{streamd, "PyAV", "OpenCV"} {
		step(b, name, func(b *testing.B) {
			delays := delaysOf(b, name, count)
			t.add(name, median(delays), delays[(len(delays)-1)*99/100].Seconds()*1000)
		})
	}
}

// delaysOf returns them sorted. A tensor's corner tells which frame of the clip it is.
func delaysOf(b *testing.B, name string, count int) (delays []time.Duration) {
	const warmUp = 2 * lap
	site, c := newSite(b, clip1080.withNumbers(), lap, 1), newContestant(1)
	if name == streamd {
		c.daemon(b, 1, site.urls, yoloStream, "").run(b, script(1, "subscribe", clip1080, c.conn.ConnectedUrl()))
	} else {
		c.run(b, script(1, name, clip1080, site.urls...))
	}
	c.await(b, warmUp)
	camera := site.cameras[0]
	first := camera.sent.Load()
	for n := warmUp; n < warmUp+count; n++ {
		c.await(b, n+1)
		results, _ := c.tally(b)
		if number := results[n].value; number >= lap || number == results[n-1].value {
			b.Fatalf("a frame's number is misread as %d", number)
		}
		delays = append(delays, time.Duration(results[n].nanoseconds-camera.sentAt[results[n].value].Load()))
	}
	slices.Sort(delays)
	if sent := int(camera.sent.Load() - first); delays[0] <= 0 || count < sent*95/100 {
		b.Fatalf("the machine cannot keep up: %d of %d frames came out, one after %v", count, sent, delays[0])
	}
	return delays
}
