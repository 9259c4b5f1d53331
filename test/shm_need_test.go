package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

const steady = "lavfi:nullsrc=s=2x2:r=20,format=gray,geq=lum='mod(N,256)'"

// startSharing plays a source into shared memory, and returns a way to count the slots that have memory.
func startSharing(t *testing.T, top, source string) (p *process, slots func() int) {
	const tensorBytes = 3 * 512 * 512
	folder, err := os.MkdirTemp("/dev/shm", "test") //nolint:usetesting // it must be in memory
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	p = startDaemon(t, top+`shm: {folder: %s}
streams:
  s:
    source: %q
    transport: shm
    pipeline: [resize: {width: 512, height: 512, filter: nearest}, convert_color: rgb]
`, folder, source)
	return p, func() int {
		paths, _ := filepath.Glob(folder + "/streamd-*")
		var status syscall.Stat_t
		must(t, syscall.Stat(paths[0], &status))
		return int(status.Blocks) * 512 / tensorBytes
	}
}

func TestAStreamRestsAtOneTensorAndStillHasSnapshots(t *testing.T) {
	t.Parallel()
	p, slots := startSharing(t, freePorts, steady)
	p.await("playing")
	testnats.Eventually(t, "it has one slot", func() bool { return slots() == 1 })
	conn := testnats.Connect(t, p.natsURL())
	next := listen(t, p.natsURL(), "streamd.frames.s")
	for range 20 {
		next()
		snapshot, err := client.Snapshot(t.Context(), conn, "streamd.snapshot.s")
		must(t, err)
		if !isWhole(snapshot) {
			t.Fatal("a snapshot is torn")
		}
	}
}

func TestALateReaderThatSaysNothingGetsEveryBody(t *testing.T) {
	t.Parallel()
	t.Run("beside a prompt one", func(t *testing.T) {
		t.Parallel()
		camera := startCamera(t)
		p, _ := startSharing(t, freePorts, camera.URL)
		frames, err := client.Subscribe(testnats.Connect(t, p.natsURL()), "streamd.frames.s")
		must(t, err)
		go func() {
			for frame, err := frames.Next(t.Context()); err == nil; frame, err = frames.Next(t.Context()) {
				frame.Release()
			}
		}()
		readLate(t, p.natsURL(), camera)
	})
	t.Run("on an outside server", func(t *testing.T) {
		t.Parallel()
		camera, url := startCamera(t), stockServer(t)
		startSharing(t, fmt.Sprintf("nats: {url: %q}\nhttp: off\n", url), camera.URL)
		readLate(t, url, camera)
	})
}

// readLate reads as docs/protocol.md says, but some frames late. The camera waits for it, so that it is never later.
func readLate(t *testing.T, url string, camera *testmedia.Camera) {
	const late, frames = 3, 30
	const interval = 40 * time.Millisecond // a burst would take slots by itself
	var rings shm.Rings
	defer rings.Close()
	next := listen(t, url, "streamd.frames.s")
	camera.Viewer()
	refs := make([]wire.Reference, frames)
	for n := range refs {
		time.Sleep(interval)
		camera.Send(n, n)
		must(t, json.Unmarshal(next().Data, &refs[n]))
		if n < late {
			continue
		}
		_, release, err := rings.Hold(refs[n-late].Place, refs[n-late].Length)
		if err != nil {
			t.Fatalf("body %d: %v", n-late, err)
		}
		release()
	}
}
