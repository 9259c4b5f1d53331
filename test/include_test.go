package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
)

func TestAProgramAddsAndRemovesCamerasWithFiles(t *testing.T) {
	t.Parallel()
	config := configFile(t, freePorts+fmt.Sprintf("include: d/*.yaml\ndefaults: {source: %q}\n", smallPicture))
	start(t, "check", config).exits(0, "config.yaml:3:10: this pattern of include matches no file", "no streams")
	start(t, "export", config, "--out", t.TempDir()).exits(2, "nothing to export")
	p := start(t, "run", config)
	p.natsURL()
	file := func(name string) string { return filepath.Join(filepath.Dir(config), "d", name+".yaml") }
	must(t, os.Mkdir(filepath.Dir(file("a")), 0o700))

	replaceFile(t, file("once"), "streams: {once: 'lavfi:color=s=16x16:d=0.1', broken: missing.mp4}")
	p.awaitStream("once", func(s status.Stream) bool { return s.State == status.Ended })
	p.awaitStream("broken", func(s status.Stream) bool { return s.State == status.Failed })
	replaceFile(t, file("a"), "streams: {a: {}}")
	finish := watchForGaps(t, p.natsURL(), "streamd.frames.a")

	must(t, syscall.Mkfifo(file("pipe"), 0o600))
	p.await(`level=ERROR.*pipe.yaml: it is a pipe`)
	must(t, os.Remove(file("pipe")))
	replaceFile(t, file("b"), "streams: {b: {}}")
	listen(t, p.natsURL(), "streamd.frames.b")()
	finish()
	if count := strings.Count(p.text(), "stream failed"); count != 1 {
		t.Errorf("a file that had failed was played %d times", count)
	}
	if bodies := exported(t, export(t, configFilef(t, "include: %q\ndefaults: {source: %q}", file("b"), smallPicture),
		"--frames", "2"), "b"); len(bodies) != 2 {
		t.Errorf("%d frames of an included stream were exported", len(bodies))
	}

	must(t, os.RemoveAll(filepath.Dir(file("a"))))
	p.await(`reloaded the config" streams=0`)
	if streams := p.report().Streams; len(streams) != 0 {
		t.Errorf("these are left: %v", streams)
	}
	p.terminate()
}

func TestADaemonWaitsWithoutItsLastStream(t *testing.T) {
	t.Parallel()
	with := freePorts + fmt.Sprintf("streams: {s: %q}", smallPicture)
	config := configFile(t, freePorts+"streams: {}")
	p := start(t, "run", config)
	p.natsURL()
	for i, text := range []string{with, freePorts + "streams:", with} {
		replaceFile(t, config, text)
		p.awaitReloads(i + 1)
	}
	listen(t, p.natsURL(), "streamd.frames.s")()
	p.terminate()
}

func TestAPipedConfigRunsAndFollowsWhatItIncludes(t *testing.T) {
	t.Parallel()
	command := streamd("run", "/dev/stdin")
	command.Dir = t.TempDir()
	command.Stdin = strings.NewReader(freePorts + "include: '*.yaml'")
	p := launch(t, command)
	p.natsURL()
	replaceFile(t, filepath.Join(command.Dir, "a.yaml"), fmt.Sprintf("streams: {a: %q}", smallPicture))
	listen(t, p.natsURL(), "streamd.frames.a")()
	p.terminate()
}

func TestAClusterSharesIncludedStreamsDownToNone(t *testing.T) {
	t.Parallel()
	config := configFile(t, sharedConfig(jetStreamServer(t), "{}")+"include: '*.cam'")
	a := startNode(t, config, "a", "")
	b := startNode(t, config, "b", "")
	a.awaitShares(map[string]int{"a": 0, "b": 0})
	cameras := filepath.Join(filepath.Dir(config), "two.cam")
	for range 2 {
		replaceFile(t, cameras, "streams: {s1: {}, s2: {}}")
		a.awaitShares(map[string]int{"a": 1, "b": 1})
		must(t, os.Remove(cameras))
		b.awaitShares(map[string]int{"a": 0, "b": 0})
	}
	a.terminate()
	b.terminate()
}
