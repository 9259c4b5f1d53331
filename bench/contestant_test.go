package bench

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testnats"
)

const (
	streamd    = "streamd"
	yoloStream = "pipeline: yolo"
)

// contestant is the processes that turn some sources into tensors or boxes, and a record of their results.
type contestant struct {
	processes []process
	conn      *nats.Conn // to the daemon's server
	changed   chan struct{}

	mutex   sync.Mutex
	counts  []int // by source
	results []result
	ended   bool
}

// result is a line of testdata/watch.py.
type result struct {
	source, value int
	nanoseconds   int64
}

func newContestant(sources int) *contestant {
	return &contestant{counts: make([]int, sources), changed: make(chan struct{}, 1)}
}

// enter starts a contestant that makes the yolo tensors of some files or cameras.
func enter(b *testing.B, name string, coreCount int, c clip, sources []string) *contestant {
	if name == streamd {
		return newContestant(len(sources)).daemon(b, coreCount, sources, yoloStream, "").listen(b)
	}
	return newContestant(len(sources)).run(b, script(coreCount, name, c, sources...))
}

func script(coreCount int, role string, c clip, arguments ...string) process {
	return newProcess(coreCount, peerEnvironment, append([]string{"python", "testdata/watch.py", role, fmt.Sprintf("--size=%dx%d", c.width, c.height)}, arguments...)...)
}

// run adds a process that prints a line for each frame.
func (c *contestant) run(b *testing.B, p process) *contestant {
	lines, err := p.StdoutPipe()
	must(b, err)
	p.start(b)
	c.processes = append(c.processes, p)
	go func() {
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			var r result
			_, _ = fmt.Sscan(scanner.Text(), &r.source, &r.value, &r.nanoseconds) // some print only the first
			c.note(r)
		}
		c.change(func() { c.ended = true })
	}()
	return c
}

// daemon adds streamd, with its embedded server, and a stream with the given keys for each source.
func (c *contestant) daemon(b *testing.B, coreCount int, sources []string, streamKeys, shmKeys string) *contestant {
	folder, address := b.TempDir(), fmt.Sprint("127.0.0.1:", testnats.FreePort(b))
	text := fmt.Appendf(nil, "device: cpu\nhttp: off\nnats: {listen: %q}\nshm: {folder: %q, %s}\ndefaults: {transport: shm, %s}\nstreams:\n",
		address, sharedFolder(b), shmKeys, streamKeys)
	for i, source := range sources {
		keys := ", pace: false, loop: true"
		if strings.HasPrefix(source, "rtsp:") {
			keys = ""
		}
		text = fmt.Appendf(text, "  '%d': {source: %q%s}\n", i, source, keys)
	}
	config := filepath.Join(folder, "config.yaml")
	write(b, config, text)
	c.run(b, newProcess(coreCount, nil, "../bin/streamd", "run", "--log-level=error", config))
	testnats.Eventually(b, "the daemon listens", func() bool {
		c.tally(b)
		conn, err := nats.Connect(address, nats.NoReconnect())
		c.conn = conn
		return err == nil
	})
	b.Cleanup(c.conn.Close)
	return c
}

// sharedFolder lets the daemon be killed, and leave nothing behind.
func sharedFolder(b *testing.B) string {
	folder, err := os.MkdirTemp("/dev/shm", "streamd-bench") //nolint:usetesting // it must be in memory
	must(b, err)
	b.Cleanup(func() { must(b, os.RemoveAll(folder)) })
	return folder
}

// listen counts the daemon's tensors. Like a peer's, they are left unread.
func (c *contestant) listen(b *testing.B) *contestant {
	_, err := c.conn.Subscribe("streamd.frames.*", func(message *nats.Msg) {
		source, _ := strconv.Atoi(strings.TrimPrefix(message.Subject, "streamd.frames."))
		c.note(result{source: source})
	})
	must(b, err)
	must(b, c.conn.Flush())
	return c
}

func (c *contestant) note(r result) {
	c.change(func() { c.counts[r.source], c.results = c.counts[r.source]+1, append(c.results, r) })
}

func (c *contestant) change(apply func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	apply()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// tally returns the results so far, and how many each source has.
func (c *contestant) tally(b *testing.B) (results []result, counts []int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended {
		b.Fatalf("%.200s, or a process of the same contestant, has ended", c.processes[0])
	}
	return c.results, slices.Clone(c.counts)
}

func (c *contestant) total(b *testing.B) int {
	results, _ := c.tally(b)
	return len(results)
}

// await returns the moment that every source has so many results.
func (c *contestant) await(b *testing.B, count int) {
	if !c.reaches(b, count, time.Minute) {
		b.Fatalf("%.200s took a minute, and has not got to frame %d", c.processes[0], count)
	}
}

func (c *contestant) reaches(b *testing.B, count int, within time.Duration) bool {
	for deadline := time.After(within); ; {
		if _, counts := c.tally(b); slices.Min(counts) >= count {
			return true
		}
		select {
		case <-c.changed:
		case <-deadline:
			return false
		}
	}
}

func (c *contestant) milliseconds(b *testing.B) (spent float64) {
	for _, p := range c.processes {
		spent += p.spent(b).Seconds() * 1000
	}
	return spent
}

func (c *contestant) peakMegabytes(b *testing.B) (peak float64) {
	for _, p := range c.processes {
		peak += p.peakMegabytes(b)
	}
	return peak
}
