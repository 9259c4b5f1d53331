package test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testnats"
)

// startSteady plays a stream at its own pace, and returns a way to count the slots that have memory.
func startSteady(t *testing.T) (p *process, slots func() int) {
	const tensorBytes = 3 * 512 * 512
	folder, err := os.MkdirTemp("/dev/shm", "test") //nolint:usetesting // it must be in memory
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	p = startDaemon(t, freePorts+`shm: {folder: %s}
streams:
  s:
    source: "lavfi:nullsrc=s=2x2:r=20,format=gray,geq=lum='mod(N,256)'"
    transport: shm
    pipeline: [resize: {width: 512, height: 512, filter: nearest}, convert_color: rgb]
`, folder)
	p.await("playing")
	return p, func() int {
		paths, _ := filepath.Glob(folder + "/streamd-*")
		var status syscall.Stat_t
		must(t, syscall.Stat(paths[0], &status))
		return int(status.Blocks) * 512 / tensorBytes
	}
}

func TestAStreamRestsAtOneTensorAndStillHasSnapshots(t *testing.T) {
	t.Parallel()
	p, slots := startSteady(t)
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
	const late, run = 2, 40
	p, _ := startSteady(t)
	var rings shm.Rings
	defer rings.Close()
	next := listen(t, p.natsURL(), "streamd.frames.s")
	var waiting []wire.Reference
	for count, inARow := 0, 0; inARow < run; count++ {
		if count > 10*run {
			t.Fatalf("it never gets %d in a row", run)
		}
		var ref wire.Reference
		must(t, json.Unmarshal(next().Data, &ref))
		waiting = append(waiting, ref)
		if len(waiting) <= late {
			continue
		}
		ref, waiting = waiting[0], waiting[1:]
		_, release, err := rings.Hold(ref.Place, ref.Length)
		if errors.Is(err, shm.ErrExpired) {
			inARow = 0
			continue
		}
		must(t, err)
		release()
		inARow++
	}
}
