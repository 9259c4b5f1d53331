package main

import (
	"bufio"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testnats"
)

const (
	streamd    = "streamd"
	yoloStream = "transport: shm, pipeline: yolo"
)

// contestant is the processes that turn some sources into tensors or boxes, and a record of their results.
type contestant struct {
	processes []process
	conn      *nats.Conn // to the daemon's server
	changed   chan struct{}
	batches   string // for the daemon's config

	mutex   sync.Mutex
	counts  []int // by source
	results []result
	ended   bool
}

// result is a line of peers/watch.py.
type result struct {
	source, value int
	nanoseconds   int64
}

func newContestant(sources int) *contestant {
	return &contestant{counts: make([]int, sources), changed: make(chan struct{}, 1)}
}

// startContestant starts a contestant that makes the yolo tensors of some files or cameras.
func startContestant(sc *scope, name string, coreCount int, c clip, sources []string) *contestant {
	if name == streamd {
		return newContestant(len(sources)).daemon(sc, coreCount, sources, yoloStream).listen(sc)
	}
	return newContestant(len(sources)).run(sc, script(coreCount, name, c, sources...))
}

func script(coreCount int, role string, c clip, arguments ...string) process {
	command := []string{"python", "bench/peers/watch.py", role, fmt.Sprintf("--size=%dx%d", c.width, c.height)}
	return newProcess(coreCount, peerEnvironment, append(command, arguments...)...)
}

// run adds a process that prints a line for each frame.
func (c *contestant) run(sc *scope, p process) *contestant {
	lines, err := p.StdoutPipe()
	sc.must(err)
	p.start(sc)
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

const daemonConfig = `device: cpu
http: off
nats: {listen: %q}
shm: {folder: %q}
defaults: {%s}
batches: {%s}
streams:
`

// daemon adds streamd, with its embedded server, and a stream with the given keys for each source.
func (c *contestant) daemon(sc *scope, coreCount int, sources []string, streamKeys string) *contestant {
	address := fmt.Sprint("127.0.0.1:", testnats.FreePort(sc))
	shared := sc.tempDirIn("/dev/shm") // so that the daemon can be killed, and leave nothing behind
	text := fmt.Appendf(nil, daemonConfig, address, shared, streamKeys, c.batches)
	for i, source := range sources {
		keys := ", pace: false, loop: true"
		if strings.HasPrefix(source, "rtsp:") {
			keys = ""
		}
		text = fmt.Appendf(text, "  '%d': {source: %q%s}\n", i, source, keys)
	}
	config := filepath.Join(sc.tempDir(), "config.yaml")
	sc.write(config, text)
	c.run(sc, newProcess(coreCount, nil, *daemonPath, "run", "--log-level=error", config))
	testnats.Eventually(sc, "the daemon listens", func() bool {
		c.tally(sc)
		conn, err := nats.Connect(address, nats.NoReconnect())
		c.conn = conn
		return err == nil
	})
	sc.Cleanup(c.conn.Close)
	return c
}

// listen counts the daemon's tensors. Like a peer's, they are left unread.
func (c *contestant) listen(sc *scope) *contestant {
	_, err := c.conn.Subscribe("streamd.frames.*", func(message *nats.Msg) {
		source, _ := strconv.Atoi(strings.TrimPrefix(message.Subject, "streamd.frames."))
		c.note(result{source: source})
	})
	sc.must(err)
	sc.must(c.conn.Flush())
	return c
}

// read is listen with our client, which takes each tensor and lets go of it, as a consumer that keeps up does.
func (c *contestant) read(sc *scope) *contestant {
	frames, err := client.Subscribe(c.conn, "streamd.frames.*")
	sc.must(err)
	sc.Cleanup(func() { frames.Close() })
	go func() {
		for message, err := frames.Next(sc.ctx); err == nil; message, err = frames.Next(sc.ctx) {
			source, _ := strconv.Atoi(message.Samples[0].Stream)
			message.Release()
			c.note(result{source: source})
		}
	}()
	return c
}

func (c *contestant) note(r result) {
	c.change(func() {
		c.counts[r.source]++
		c.results = append(c.results, r)
	})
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
func (c *contestant) tally(sc *scope) (results []result, counts []int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended {
		sc.Fatalf("%.200s, or a process of the same contestant, has ended", c.processes[0])
	}
	return c.results, slices.Clone(c.counts)
}

func (c *contestant) total(sc *scope) int {
	results, _ := c.tally(sc)
	return len(results)
}

// await returns the moment that every source has so many results.
func (c *contestant) await(sc *scope, count int) {
	if !c.reaches(sc, count, time.Minute) {
		sc.Fatalf("%.200s took a minute, and has not got to frame %d", c.processes[0], count)
	}
}

func (c *contestant) reaches(sc *scope, count int, within time.Duration) bool {
	for deadline := time.After(within); ; {
		if _, counts := c.tally(sc); slices.Min(counts) >= count {
			return true
		}
		select {
		case <-c.changed:
		case <-deadline:
			return false
		}
	}
}

func (c *contestant) milliseconds(sc *scope) (spent float64) {
	for _, p := range c.processes {
		spent += p.spent(sc).Seconds() * 1000
	}
	return spent
}

func (c *contestant) peakMegabytes(sc *scope) (peak float64) {
	for _, p := range c.processes {
		peak += p.peakMegabytes(sc)
	}
	return peak
}
