//go:build long

package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// usageOfCameras sends each frame once the last has come from every stream, so that any machine keeps up.
// `make bench PART=Streams` has the rates and the CPU time.
func usageOfCameras(t *testing.T, footage *testmedia.Footage, count int) usage {
	camera := (&testmedia.Camera{Footage: footage, PacketBytes: 1400}).Start(t)
	streams := ""
	for i := range count {
		streams += fmt.Sprintf("  cam%d: {}\n", i)
	}
	p := startBuilt(t, "run", configFilef(t, freePorts+`device: cpu
defaults: {source: %q, pipeline: [letterbox: {width: 96, height: 96}], expect: {max_frozen: 1m, max_black: 1m}}
streams:
%s`, camera.URL, streams))
	defer p.terminate()
	conn := testnats.Connect(t, p.natsURL())
	frames, err := conn.SubscribeSync("streamd.frames.*")
	must(t, err)
	must(t, conn.Flush()) // the server has to know of it before the first frame
	for range count {
		camera.Viewer()
	}
	for n := range 100 {
		camera.Send(n, n)
		heard := map[string]bool{}
		for range count {
			message, err := frames.NextMsg(time.Minute)
			must(t, err)
			heard[message.Subject] = true
			if decode(t, message.Data).Seq != uint64(n) {
				t.Fatalf("%s is not at frame %d", message.Subject, n)
			}
		}
		if len(heard) != count {
			t.Fatalf("frame %d came from %d of %d streams", n, len(heard), count)
		}
	}
	used := usageOf(t, p)
	t.Logf("%d streams: %.0f MB, %.0f descriptors and %.0f threads", count, used[0], used[1], used[2])
	return used
}

func TestLongTwoHundredCamerasLoseNothingAndHoldNoMoreEachThanTwenty(t *testing.T) {
	footage := testmedia.Footage{Size: "160x120"}.Film(t)
	few, many := usageOfCameras(t, footage, 20), usageOfCameras(t, footage, 200)
	for i, what := range []string{"memory", "descriptors", "threads"} {
		if many[i]/200 > few[i]/20 {
			t.Errorf("each takes more %s", what)
		}
	}
}
