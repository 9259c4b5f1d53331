package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// watchForGaps fails the test unless a subject's messages are one run with no gap. Its result waits for another,
// and ends the watch.
func watchForGaps(t *testing.T, url, subject string) (finish func() (messages int)) {
	var mutex sync.Mutex
	run, next, count := "", 0, 0
	conn := testnats.Connect(t, url)
	_, err := conn.Subscribe(subject, func(m *nats.Msg) {
		mutex.Lock()
		defer mutex.Unlock()
		seq, _ := strconv.Atoi(m.Header.Get("Streamd-Seq"))
		if count > 0 && (m.Header.Get("Streamd-Run") != run || seq != next) {
			t.Errorf("%s: after %d of run %s came %v", subject, next-1, run, m.Header)
		}
		run = m.Header.Get("Streamd-Run")
		next = seq + 1
		count++
	})
	must(t, err)
	counted := func() int {
		mutex.Lock()
		defer mutex.Unlock()
		return count
	}
	another := func() int {
		before := counted()
		testnats.Eventually(t, subject+" has a message", func() bool { return counted() > before })
		return counted()
	}
	another()
	return func() int {
		defer conn.Close()
		return another()
	}
}

func replaceFile(t *testing.T, path, text string) {
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
}

func (p *process) awaitReloads(count int) {
	p.t.Helper()
	testnats.Eventually(p.t, fmt.Sprint("it has reloaded ", count, " times"), func() bool {
		return strings.Count(p.text(), "reloaded the config") >= count
	})
}

func TestAReloadRestartsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	top := freePorts + fmt.Sprintf("defaults: {source: %q}\n", smallPicture)
	config := configFile(t, top+`streams:
  {kept: {pipeline: [resize: {width: 32, height: 32}]}, changed: {}, removed: {}, mate: {}, other: {}}
batches: {pair: {streams: [mate, other], size: 2}}`)
	p := start(t, "run", config)
	kept := watchForGaps(t, p.natsURL(), "streamd.frames.kept")
	batch := watchForGaps(t, p.natsURL(), "streamd.batches.pair")
	events := listen(t, p.natsURL(), "streamd.events.*")
	before := map[string]status.Stream{}
	for _, name := range []string{"changed", "mate", "other"} {
		before[name] = p.awaitStream(name, isPublishing)
	}

	replaceFile(t, config, top+`pipelines: {tiny: [yuv_to_rgb, resize: {height: 32, width: 32, filter: bilinear}]}
streams:
  added: {transport: shm}
  changed: {fps: 2}
  kept: {pipeline: tiny, expect: {max_black: 1h}}
  mate: {}
  other: {fps: 5}
batches: {pair: {streams: [other, mate, added], size: 2}}`)
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.await(`reloaded the config" streams=5 started=3 stopped=3`)
	stopped := map[string]string{}
	for len(stopped) < 3 {
		if event := fromJSON[status.Event](t, events().Data); event.Event == "ended" {
			stopped[event.Stream] = event.Stopped
		}
	}
	if fmt.Sprint(stopped) != "map[changed:changed other:changed removed:removed]" {
		t.Errorf("these ended: %v", stopped)
	}
	for name, restarted := range map[string]bool{"changed": true, "other": true, "added": true, "mate": false} {
		p.awaitStream(name, func(s status.Stream) bool { return isPublishing(s) && (s.Run != before[name].Run) == restarted })
	}
	p.awaitMetric(`streamd_stream_expectation_breached{expect="max_black",stream="kept"}`, 0)
	p.awaitMetric(`streamd_stream_frames_received_total{stream="removed"}`, -1)
	kept()
	batch()
	p.terminate()
}

func TestAReloadTakesThePicturesKeysAndWaitsForNoPipe(t *testing.T) {
	t.Parallel()
	fifo := filepath.Join(t.TempDir(), "idle")
	must(t, syscall.Mkfifo(fifo, 0o600))
	const streams = freePorts + "streams: {pipe: {source: %q, %[3]s}, picture: {source: %[2]q, %[3]s}}"
	config := configFile(t, fmt.Sprintf(streams, fifo, smallPicture, "rotate: true"))
	p := start(t, "run", config)
	last := p.awaitStream("picture", isPublishing)
	for i, key := range []string{"rotate: false", "deinterlace: true", "tone_map: true"} {
		replaceFile(t, config, fmt.Sprintf(streams, fifo, smallPicture, key))
		must(t, p.Process.Signal(syscall.SIGHUP))
		p.awaitReloads(i + 1)
		last = p.awaitStream("picture", func(s status.Stream) bool { return isPublishing(s) && s.Run != last.Run })
	}
	// A reader that an earlier config had left behind would take some of the bytes.
	must(t, os.WriteFile(fifo, testmedia.ReadFile(t, testmedia.Clip(t, "n.mkv", 3, 10)), 0o600))
	p.awaitMetric(`streamd_stream_frames_received_total{stream="pipe"}`, 3)
	p.terminate()
}

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	good := freePorts + fmt.Sprintf("streams:\n  s: %q\n", smallPicture)
	config := configFile(t, good)
	p := start(t, "run", config)
	finish := watchForGaps(t, p.natsURL(), "streamd.frames.s")
	for i, c := range []struct {
		spoil  func()
		logged string
	}{
		{func() { replaceFile(t, config, good+"  t: {sorce: a.mp4}") }, `config.yaml:5:7: unknown key`},
		{func() { must(t, os.Truncate(config, 0)) }, "the config is empty"},
		{func() { must(t, os.Remove(config)) }, "no such file"},
	} {
		c.spoil()
		p.await(`level=ERROR.*` + c.logged)
		p.awaitMetric("streamd_config_last_reload_successful", 0)
		if problems := fmt.Sprint(p.report().Nodes[0].Problems); !strings.Contains(problems, c.logged) {
			t.Errorf("the node's problems are %s", problems)
		}
		replaceFile(t, config, good)
		p.awaitReloads(i + 1)
		p.awaitMetric("streamd_config_last_reload_successful", 1)
	}
	finish()
	p.terminate()
}

// Kubernetes links the file through ..data, and swaps that link.
func TestAConfigMapIsFollowedAndWhatNeedsARestartSaysSo(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	streams := fmt.Sprintf("defaults: {source: %q}\nstreams:\n  a: {}\n", smallPicture)
	mount := func(version, text string) {
		must(t, os.Mkdir(filepath.Join(folder, version), 0o700))
		replaceFile(t, filepath.Join(folder, version, "config.yaml"), text)
		must(t, os.Symlink(version, filepath.Join(folder, "..data_tmp")))
		must(t, os.Rename(filepath.Join(folder, "..data_tmp"), filepath.Join(folder, "..data")))
	}
	mount("..1", streams)
	must(t, os.Symlink("..data/config.yaml", filepath.Join(folder, "config.yaml")))
	p := start(t, "run", filepath.Join(folder, "config.yaml"), "--nats-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0")
	finish := watchForGaps(t, p.natsURL(), "streamd.frames.a")

	mount("..2", "nats: {prefix: other}\nshm: {slots: 3}\n"+streams+"  b: {}")
	listen(t, p.natsURL(), "streamd.frames.b")()
	p.await(`only after a restart" keys=nats,shm\n`)
	p.awaitMetric("streamd_config_restart_required", 1)
	mount("..3", streams)
	p.awaitMetric("streamd_config_restart_required", 0)
	finish()
	p.terminate()
}

func TestAFileThatWaitsForItsBatchsDetectorCanBeRemoved(t *testing.T) {
	t.Parallel()
	top := freePorts + fmt.Sprintf("streams: {live: %q", smallPicture)
	const batches = "batches: {b: {streams: [file], pipeline: [detect: models.none]}}"
	config := configFile(t, top+", file: 'lavfi:color=s=16x16:d=9'}\n"+batches)
	p := start(t, "run", config)
	p.await("waiting for a detector")
	replaceFile(t, config, top+"}")
	p.await(`(?s)stream ended" stream=file.*reloaded the config`)
	p.terminate()
	if p.printed("slow to stop") {
		t.Error("the batch held its member up")
	}
}

func TestADaemonOutlivesAReloadThatFailsEveryStream(t *testing.T) {
	t.Parallel()
	with := func(pipeline string) string {
		return freePorts + fmt.Sprintf("streams: {s: {source: 'lavfi:color=s=16x16:r=10', pipeline: [%s]}}", pipeline)
	}
	config := configFile(t, with("flip: horizontal"))
	p := start(t, "run", config)
	p.awaitStream("s", isPublishing)
	replaceFile(t, config, with("crop: {x: 20, y: 0, width: 8, height: 8}"))
	p.awaitStream("s", func(s status.Stream) bool { return s.State == status.Failed })
	replaceFile(t, config, with("crop: {x: 2, y: 0, width: 8, height: 8}"))
	p.awaitStream("s", isPublishing)
	p.terminate()
}
