package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// startOnSmallDisk gives a daemon's store a tmpfs of 8 MiB in a namespace of its own, after a command has run there.
// other is the path, from here, of a file of that name on the disk.
func startOnSmallDisk(t *testing.T, prepare string) (daemon *process, url, other string) {
	folder := t.TempDir()
	script := `mount -t tmpfs -o size=8m tmpfs "$0" && (cd "$0"; ` + prepare + `; true) && exec "$@"`
	mount := []string{installed(t, "unshare", "util-linux"), "--map-root-user", "--mount", "sh", "-c", script, folder}
	if output, err := exec.Command(mount[0], append(mount[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this system lets no user mount a tmpfs: %s", output)
	}
	config, url := embeddedStore(t, fmt.Sprintf("folder: %q", folder+"/results"), "s: "+detectedCamera)
	command := streamd("run", config)
	command.Path = mount[0]
	command.Args = append(mount, command.Args...)
	daemon = launch(t, command)
	servePatiently(t, url, numberOf)
	return daemon, url, fmt.Sprintf("/proc/%d/root%s/other", daemon.Process.Pid, folder)
}

func (r durableReader) wantInOrder(from, to uint64) {
	r.t.Helper()
	for seq := from; seq < to; seq++ {
		if message := r.next(); message.Seq != seq {
			r.t.Fatalf("for %d came %d", seq, message.Seq)
		}
	}
}

func (p *process) publishedOf(stream string) uint64 {
	return uint64(p.metric(fmt.Sprintf(`streamd_stream_frames_published_total{output="",stream=%q}`, stream)))
}

func TestAFullDiskStopsNoCameraAndHeals(t *testing.T) {
	t.Parallel()
	daemon, url, other := startOnSmallDisk(t, "true")
	reader := readDurably(t, url, "shop", "detections.s")
	daemon.awaitStored(200)
	reader.wantInOrder(0, 5)
	if err := os.WriteFile(other, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	daemon.awaitStoreProblem("is full; make room there")
	daemon.awaitMoreFrames("s")

	// The reader's marks run into the full disk, after which JetStream writes none until it has started again.
	goal, caughtUp := daemon.publishedOf("s")+10, make(chan uint64)
	go func() {
		seq := uint64(5)
		for message, err := reader.try(); err == nil && message.Seq == seq && seq < goal; message, err = reader.try() {
			seq++
		}
		caughtUp <- seq
	}()
	daemon.await("no space left on device")
	must(t, os.Remove(other))
	if seq := <-caughtUp; seq != goal || reader.Skipped() != 0 {
		t.Errorf("the reader has come to %d of %d, and skipped %d", seq, goal, reader.Skipped())
	}
	daemon.awaitStored(10)
	problems := daemon.report().Nodes[0].Problems
	if problems != nil || daemon.metric("streamd_store_dropped_total") != 0 {
		t.Errorf("it has the problems %v, or has dropped results", problems)
	}
	daemon.terminate()
}

func TestADaemonStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	daemon, url, other := startOnSmallDisk(t, "head -c 9M /dev/zero >other 2>/dev/null")
	daemon.awaitStoreProblem("is full; make room there")
	daemon.awaitMoreFrames("s")
	must(t, os.Remove(other))
	daemon.await("the store works again")
	readDurably(t, url, "shop", "detections.s").wantInOrder(0, daemon.publishedOf("s")+10)
	daemon.terminate()
}
