//go:build long

package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// Every good reload restarts cameras, files and a batch, on both transports.
func TestLongAHundredReloadsLeaveNoGapAndLeakNothing(t *testing.T) {
	camera := (&testmedia.Camera{Footage: testmedia.Footage{Size: "320x240"}.Film(t)}).Start(t)
	clip := video(t)
	shm := t.TempDir()
	keepFilming(t, camera, new(0))
	text := func(n int) string {
		return freePorts + fmt.Sprintf(`shm: {folder: %q}
defaults: {source: %q, pipeline: [letterbox: {width: %d, height: 320}], expect: {max_frozen: 1m}}
streams:
  untouched: {pipeline: yolo_uint8}
  camera: {transport: shm}
  file: {source: %q, loop: true, outputs: {a: [random_flip, resize: {short_side: %[3]d}], b: {transport: shm}}}
  name%[5]d: {source: %[4]q, loop: true, pipeline: [detect: models.numbers, nms: boxes]}
batches: {both: {streams: [camera, file], pipeline: [letterbox: {width: 64, height: 64}], transport: shm}}`,
			shm, camera.URL, 320+n%2, clip, n)
	}
	config := configFile(t, text(0))
	p := startBuilt(t, "run", config)
	serve(t, p.natsURL(), "models.numbers", numberOf)
	finish := watchForGaps(t, p.natsURL(), "streamd.frames.untouched")

	type footprint struct{ goroutines, descriptors, rings, series, resident float64 }
	measure := func() footprint {
		rings, err := os.ReadDir(shm)
		must(t, err)
		_, scrape := p.get("/metrics")
		now := usageOf(t, p)
		series := strings.Count(string(scrape), "\nstreamd_")
		return footprint{p.metric("go_goroutines"), now[1], float64(len(rings)), float64(series), now[0]}
	}
	var early footprint
	settled := func(limit footprint) (now footprint) {
		p.awaitStream("camera", isPublishing)
		testnats.Eventually(t, "what the old streams published has expired", func() bool {
			now = measure()
			within := now.goroutines <= limit.goroutines && now.descriptors <= limit.descriptors &&
				now.series <= limit.series
			const rings = 4 // three of transport: shm, and one for the detector's requests
			return now.rings == rings && (limit == footprint{} || within)
		})
		return now
	}
	const reloads = 100
	good, bad := 0, 0
	for n := 1; n <= reloads; n++ {
		if n%4 == 2 {
			replaceFile(t, config, text(n)+"\n  oops: [")
			bad++
		} else {
			replaceFile(t, config, text(good+1))
			good++
		}
		must(t, p.Process.Signal(syscall.SIGHUP))
		p.awaitReloads(good)
		testnats.Eventually(t, "the bad file is logged", func() bool {
			return strings.Count(p.text(), "the config is bad") >= bad
		})
		p.awaitStream(fmt.Sprint("name", good), isPublishing)
		p.awaitStream("file", isPublishing)
		if n == 20 {
			early = settled(footprint{})
		}
	}
	late := settled(early)
	t.Logf("%d messages with no gap; after 20 reloads %+v, and after %d %+v", finish(), early, reloads, late)
	if late.resident > early.resident+20 {
		t.Error("its memory has grown")
	}
	p.terminate()
}
