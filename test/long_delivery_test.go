//go:build long

package test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const slowReader = `
import sys, time, streamd_client as streamd
frames, got = streamd.subscribe("frames.s", url=sys.argv[1], until_end=True), 0
print("subscribed", flush=True)
for frame in frames:
    got += 1
    print("got", got, flush=True)
    time.sleep(float(sys.argv[2]) if got == 5 else 0.01)
print("ended with", got, "and", got + frames.skipped, flush=True)
`

func startSlowReader(t *testing.T, url, pause string) *process {
	command := exec.Command("python", "-c", slowReader, url, pause)
	command.Env = append(os.Environ(), "PYTHONPATH=../python")
	reader := launch(t, command)
	reader.await("subscribed")
	return reader
}

func TestLongAReaderThatWasFrozenLearnsThatItsFileHasEnded(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	p := startDaemon(t, "nats: {listen: %q}\nhttp: off\nstreams: {s: {source: %q, pace: false, %s}}",
		address, counted(300, 25), large)
	reader := startSlowReader(t, p.natsURL(), "0")
	reader.await("got 50\n")
	must(t, reader.Process.Signal(syscall.SIGSTOP))
	p.exits(0, "no longer waits for a subscriber")
	must(t, reader.Process.Signal(syscall.SIGCONT))
	reader.exits(0, "the file ended without it")
}

func TestLongAFileOutlastsAKilledOrFrozenReaderAndWaitsForAPause(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			url := stockServer(t)
			pausing, failing := startSlowReader(t, url, "20"), startSlowReader(t, url, "0")
			p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pace: false, %s}}",
				url, counted(300, 25), large)
			failing.await("got 50\n")
			must(t, failing.Process.Signal(signal))
			p.exits(0, "no longer waits for a subscriber")
			pausing.exits(0, "ended with 300 and 300")
			if signal == syscall.SIGSTOP {
				must(t, failing.Process.Signal(syscall.SIGCONT))
				failing.exits(0, "and 300", "results are being lost")
			}
		})
	}
}
