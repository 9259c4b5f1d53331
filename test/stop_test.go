package test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/test/testnats"
)

const (
	stuckWarning = "without waiting for what is stuck"
	// flood soon fills the buffers of a socket that nobody reads.
	flood = "{source: 'lavfi:color=s=512x512:r=100'}"
)

func (p *process) stopsInOrder(streams int) {
	p.t.Helper()
	p.terminate()
	if p.printed(stuckWarning) || strings.Count(p.text(), "stream ended") != streams {
		p.t.Error("it did not stop in order")
	}
}

func TestSIGTERMWithTheServerAndACameraFrozen(t *testing.T) {
	t.Parallel()
	for _, awaited := range []string{"does not answer", "lost the connection"} {
		t.Run(awaited, func(t *testing.T) {
			t.Parallel()
			camera := startCamera(t)
			proxy := testnats.StartProxy(t, testnats.Start(t, &server.Options{}))
			p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {a: %s, b: %[2]s, c: %q}", proxy.URL, flood, camera.URL)
			camera.Viewer()
			p.await("playing")
			proxy.Freeze(t)
			p.await(awaited)
			p.stopsInOrder(3)
		})
	}
}

func TestSIGTERMWhileConnectingToAFrozenServer(t *testing.T) {
	t.Parallel()
	frozen, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer frozen.Close()
	p := startDaemon(t, "nats: {url: 'nats://%s'}\nhttp: off\nstreams: {s: %s}", frozen.Addr(), flood)
	conn, err := frozen.Accept()
	must(t, err)
	defer conn.Close()
	p.stopsInOrder(1)
}

func TestAFrozenSubscriberHarmsNeitherAnotherNorTheStop(t *testing.T) {
	p := start(t, "run", configFile(t, freePorts+"streams: {s: "+flood+"}"))
	frozen, err := net.Dial("tcp", strings.TrimPrefix(p.natsURL(), "nats://"))
	must(t, err)
	defer frozen.Close()
	_, err = fmt.Fprint(frozen, "CONNECT {\"headers\": true}\r\nSUB streamd.frames.s 1\r\n")
	must(t, err)
	next, events := listen(t, p.natsURL(), "streamd.frames.s"), listen(t, p.natsURL(), "streamd.events.s")
	first := decode(t, next().Data).Seq
	for i := range uint64(30) {
		if seq := decode(t, next().Data).Seq; seq != first+1+i {
			t.Fatalf("message %d came in the place of %d", seq, first+1+i)
		}
	}
	p.stopsInOrder(1)
	for ended := false; !ended; {
		ended = bytes.Contains(events().Data, []byte(`"ended"`))
	}
}

func TestSIGTERMWithRequestsToASilentDetector(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	asked := listen(t, url, "m")
	p := startDaemon(t, `nats: {url: %q}
http: off
pipelines: {ask: {detect: {subject: m, timeout: 1h, in_flight: 1}}}
defaults: {source: "lavfi:color=s=16x16", pace: false}
streams: {a: {pipeline: ask}, b: {}, c: {}}
batches: {both: {streams: [b, c], size: 1, pipeline: ask}}`, url)
	asked()
	asked()
	p.stopsInOrder(3)
}

func TestSIGTERMCutsShortTheWaitForTheLastFetches(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	next := listen(t, url, "streamd.frames.s")
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: 'lavfi:color=s=1024x1024:d=0.04'}", url)
	subject := fromJSON[struct{ Fetch string }](t, next().Data).Fetch
	conn := testnats.Connect(t, url)
	p.await("stream ended")
	must(t, p.Process.Signal(syscall.SIGTERM))
	testnats.Eventually(t, "it exits", func() bool {
		must(t, conn.PublishRequest(subject, "nowhere", []byte(`{"length": 1}`)))
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	p.exits(0)
	if p.printed(stuckWarning) {
		t.Error("it did not stop in order")
	}
}

func TestSIGTERMEndsADaemonThatIsStuckInARead(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	fifo := filepath.Join(folder, "idle")
	must(t, syscall.Mkfifo(fifo, 0o600))
	const config = freePorts + "shm: {folder: %s}\n" +
		"streams: {s: {source: 'lavfi:movie=%s', transport: shm, pipeline: yolo_uint8}}"
	p := startDaemon(t, config, folder, fifo)
	writer, err := os.OpenFile(fifo, os.O_WRONLY, 0) // which waits for the reader
	must(t, err)
	defer writer.Close()
	_, err = writer.WriteString("x")
	must(t, err)
	testnats.Eventually(t, "it has read that, and waits for more", func() bool {
		unread, err := unix.IoctlGetInt(int(writer.Fd()), unix.TIOCINQ)
		must(t, err)
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Process.Pid))
		return unread == 0 && !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return bytes.Contains(stat, []byte(") R "))
		})
	})
	before, _ := filepath.Glob(filepath.Join(folder, "*.ring"))
	p.terminate()
	after, _ := filepath.Glob(filepath.Join(folder, "*.ring"))
	if strings.Count(p.text(), stuckWarning) != 1 || len(before) != 1 || len(after) != 0 {
		t.Errorf("it should warn once, and of the rings %v it left %v", before, after)
	}
}
