package test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// cramped is a daemon with 8 MiB of shared memory, which hold one of yolo's tensors.
type cramped struct {
	*process
	config, top string
}

// startCramped mounts that memory in a namespace of the daemon's own.
func startCramped(t *testing.T, streams string) *cramped {
	folder := t.TempDir()
	const script = `mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"`
	mount := []string{installed(t, "unshare", "util-linux"), "--map-root-user", "--mount", "sh", "-c", script, folder}
	if output, err := exec.Command(mount[0], append(mount[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this system lets no user mount a tmpfs: %s", output)
	}
	clip := testmedia.Clip(t, "a.mp4", 10, 5)
	top := fmt.Sprintf("shm: %s\ndefaults: {source: %s, loop: true, transport: shm}\n", folder, clip)
	c := &cramped{top: freePorts + top}
	c.config = configFile(t, c.top+streams)
	command := streamd("run", c.config)
	command.Path = mount[0]
	command.Args = append(mount, command.Args...)
	c.process = launch(t, command)
	return c
}

func (c *cramped) reload(streams string) { replaceFile(c.t, c.config, c.top+streams) }

// awaitBody waits for a message that travels in a certain way, and returns its run.
func (c *cramped) awaitBody(topic, kind string) (run string) {
	c.t.Helper()
	next := listen(c.t, c.natsURL(), "streamd.frames."+topic)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if header := next().Header; header.Get("Streamd-Body") == kind {
			return header.Get("Streamd-Run")
		}
	}
	c.t.Fatalf("nothing of %s came by %s", topic, kind)
	return ""
}

// readWidth reads a whole tensor as a consumer does.
func (c *cramped) readWidth(topic string) int {
	c.t.Helper()
	conn := testnats.Connect(c.t, c.natsURL())
	defer conn.Close()
	frames, err := client.Subscribe(conn, "streamd.frames."+topic)
	must(c.t, err)
	message, err := frames.Next(c.t.Context())
	must(c.t, err)
	defer message.Release()
	return message.Image().Shape[3]
}

func (c *cramped) endsWithNoFailure() {
	c.t.Helper()
	c.terminate()
	if strings.Contains(c.text(), "level=ERROR") || strings.Contains(c.text(), "reconnect") {
		c.t.Error("something failed")
	}
}

func TestAnOutputWithNoRoomGoesByFetchUntilThereIsSome(t *testing.T) {
	t.Parallel()
	const first = "first: {pipeline: yolo}"
	const added = "added: {outputs: {large: {pipeline: yolo}, small: [resize: {width: 32, height: 32}]}}"
	c := startCramped(t, "streams: {"+first+"}")
	c.awaitBody("first", "shm")
	finishFirst := watchForGaps(t, c.natsURL(), "streamd.frames.first")

	c.reload("streams: {" + first + ", " + added + "}")
	run := c.awaitBody("added.large", "fetch")
	c.await(`go by fetch.* output=large .*shared memory needs 5 MiB .* which has 3 MiB free; enlarge it`)
	c.awaitBody("added.small", "shm")
	sick := c.awaitStream("added", func(s status.Stream) bool { return s.Problem != "" })
	if !strings.HasPrefix(sick.Problem, "large: tensors go by fetch") || sick.Outputs[0].Problem == "" ||
		sick.Outputs[1].Problem != "" {
		t.Errorf("its state is %+v", sick)
	}
	finishLarge := watchForGaps(t, c.natsURL(), "streamd.frames.added.large")
	finishSmall := watchForGaps(t, c.natsURL(), "streamd.frames.added.small")
	if width := c.readWidth("added.large"); width != 640 {
		t.Errorf("the fetched tensor is %d wide", width)
	}
	finishFirst()

	c.reload("streams: {" + added + "}")
	if c.awaitBody("added.large", "shm") != run {
		t.Error("the stream started again")
	}
	c.awaitStream("added", func(s status.Stream) bool { return s.Problem == "" })
	finishLarge()
	finishSmall()
	c.endsWithNoFailure()
}

func TestATensorThatTheFrameMakesTooLargeGoesByFetch(t *testing.T) {
	t.Parallel()
	const frames = "lavfi:color=s=1280x720:r=2" // 11 MiB
	c := startCramped(t, fmt.Sprintf("streams: {s: {source: %q, pipeline: [to_dtype: float32, layout: nchw]}}", frames))
	c.awaitBody("s", "fetch")
	if width := c.readWidth("s"); width != 1280 {
		t.Errorf("the fetched tensor is %d wide", width)
	}
	c.endsWithNoFailure()
}

func TestAReloadedStreamGetsTheRoomOfItsOldRing(t *testing.T) {
	t.Parallel()
	c := startCramped(t, "streams: {s: {pipeline: yolo}}")
	before := c.awaitBody("s", "shm")
	c.reload("streams: {s: {pipeline: yolo, fps: 4}}")
	after := before
	for after == before { // a file's second frame wants a second slot
		after = c.awaitBody("s", "fetch")
	}
	finish := watchForGaps(t, c.natsURL(), "streamd.frames.s")
	if width := c.readWidth("s"); width != 640 {
		t.Errorf("the tensor is %d wide", width)
	}
	if run := c.awaitBody("s", "shm"); run != after || run == before {
		t.Errorf("the runs are %s, %s and %s", before, after, run)
	}
	finish()
	c.endsWithNoFailure()
}
