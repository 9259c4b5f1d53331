package test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testnats"
)

// counting is a config whose frame n is n modulo 256 all over, as fast as can be.
func counting(t *testing.T, folder string) string {
	return configFilef(t, freePorts+`shm: {folder: %s, slots: 3, mode: 0640, group: %d}
streams:
  s:
    source: "lavfi:nullsrc=s=2x2:r=500,format=gray,geq=lum='mod(N,256)'"
    transport: shm
    pipeline: [resize: {width: 256, height: 256, filter: nearest}]
`, folder, os.Getgid())
}

func isWhole(message *client.Message) bool {
	data := message.Image().Data
	return slices.Min(data) == slices.Max(data) && data[0] == byte(message.Samples[0].Index)
}

// holdMessages is a process that keeps every message. It says when it has some, and checks them all at SIGTERM.
func holdMessages(url string) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	frames, err := client.Subscribe(conn, "streamd.frames.s")
	var kept []*client.Message
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for err == nil {
		var message *client.Message
		message, err = frames.Next(ctx)
		if err == nil && len(kept) < 20 {
			kept = append(kept, message)
			fmt.Println("holding", len(kept))
		}
	}
	isTorn := func(m *client.Message) bool { return !isWhole(m) }
	if !errors.Is(err, context.Canceled) || slices.ContainsFunc(kept, isTorn) {
		return fmt.Errorf("a tensor has changed, or else: %w", err)
	}
	return nil
}

func TestReadersThatHoardStopOrDieStallNothingAndTearNothing(t *testing.T) {
	t.Parallel()
	p := start(t, "run", counting(t, t.TempDir()))
	url := p.natsURL()
	frames, err := client.Subscribe(testnats.Connect(t, url), "streamd.frames.s")
	must(t, err)
	flows := func(by string) {
		t.Helper()
		next := listen(t, url, "streamd.frames.s")
		for count := 0; count < 50; {
			if next().Header.Get("Streamd-Body") == by {
				count++
			}
			message, err := frames.Next(t.Context())
			must(t, err)
			if !isWhole(message) {
				t.Fatal("a tensor is torn")
			}
			message.Release()
		}
	}
	flows("shm")
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		command := exec.Command(os.Args[0])
		command.Env = append(os.Environ(), "STREAMD_TEST_HOLD_MESSAGES="+url)
		reader := launch(t, command)
		reader.await("holding 20")
		must(t, reader.Process.Signal(syscall.SIGSTOP))
		flows("fetch")
		must(t, reader.Process.Signal(end))
		if end == syscall.SIGTERM {
			must(t, reader.Process.Signal(syscall.SIGCONT))
			reader.exits(0)
		}
		flows("shm")
	}
	p.terminate()
}

func TestARestartRemovesTheRingsOfTheDeadOnly(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	config := counting(t, folder)
	other := filepath.Join(folder, "other.ring")
	must(t, os.WriteFile(other, []byte("not ours"), 0o600))
	rings := func() []string {
		paths, _ := filepath.Glob(folder + "/streamd-*")
		return paths
	}
	running := func() *process {
		p := start(t, "run", config)
		p.await("playing")
		return p
	}
	alive := running()
	first := rings()
	if status, err := os.Stat(first[0]); err != nil || status.Mode() != 0o640 {
		t.Errorf("the ring is %v (%v)", status, err)
	}
	crashed := running()
	must(t, crashed.Process.Kill())
	crashed.exits(-1)
	restarted := running()
	restarted.await("removed the shared memory")
	restarted.terminate()
	if !slices.Equal(rings(), first) {
		t.Errorf("%v are left, want %v", rings(), first)
	}
	alive.terminate()
	if _, err := os.Stat(other); err != nil || rings() != nil {
		t.Errorf("%v are left (%v)", rings(), err)
	}
}

func TestTheLastReferenceOfAFileCanStillBeRead(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"inline", "shm"} {
		url := stockServer(t)
		frames, err := client.Subscribe(testnats.Connect(t, url), "streamd.frames.s")
		must(t, err)
		p := start(t, "run", detecting(t, url, 1, "shm: "+t.TempDir(), "pipeline: yolo, transport: "+transport))
		p.await("stream ended")
		message, err := frames.Next(t.Context())
		must(t, err)
		if !slices.Equal(message.Image().Shape, []int{1, 3, 640, 640}) {
			t.Errorf("got %v", message.Image().Shape)
		}
		p.exits(0)
	}
}

func TestARunningReaderKeepsOnlyWhatItHoldsOfAnEndedDaemon(t *testing.T) {
	t.Parallel()
	for _, crash := range []bool{false, true} {
		folder := t.TempDir()
		config := counting(t, folder)
		p := start(t, "run", config)
		frames, err := client.Subscribe(testnats.Connect(t, p.natsURL()), "streamd.frames.s")
		must(t, err)
		held, err := frames.Next(t.Context())
		must(t, err)
		paths, _ := filepath.Glob(folder + "/streamd-*")
		ring, err := os.Open(paths[0])
		must(t, err)
		if crash {
			must(t, p.Process.Kill())
			p.exits(-1)
			p = start(t, "run", config)
			p.await("removed the shared memory")
		}
		p.terminate()
		var status syscall.Stat_t
		must(t, errors.Join(syscall.Fstat(int(ring.Fd()), &status), ring.Close()))
		if taken := status.Blocks * 512; taken > status.Size/2 || !isWhole(held) {
			t.Errorf("crash %t: one slot of three keeps %d bytes of %d, or has changed", crash, taken, status.Size)
		}
	}
}

func TestABurstOfFramesNeedsNoMoreThanTwoSlots(t *testing.T) {
	p := startDaemon(t, freePorts+`shm: {folder: %s, slots: 2}
streams:
  s: {source: "lavfi:color=s=2x2", pace: false, transport: shm, pipeline: [resize: {width: 256, height: 256}]}
`, t.TempDir())
	next := listen(t, p.natsURL(), "streamd.frames.s")
	for n := range 500 {
		if by := next().Header.Get("Streamd-Body"); by != "shm" {
			t.Fatalf("tensor %d goes by %s", n, by)
		}
	}
}
