package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// freePorts starts a config that listens wherever there is room.
const freePorts = "nats: {listen: '127.0.0.1:0'}\nhttp: {listen: '127.0.0.1:0'}\n"

// process is a running program, with its output and errors in one text.
type process struct {
	*exec.Cmd
	t      *testing.T
	exited chan struct{}
	mutex  sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.Write(data)
}

func (p *process) text() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.String()
}

func (p *process) printed(words string) bool { return strings.Contains(p.text(), words) }

func launch(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: command, t: t, exited: make(chan struct{})}
	if p.Stdout == nil {
		p.Stdout, p.Stderr = p, p
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.Wait()
	}()
	t.Cleanup(func() {
		_ = p.Process.Kill()
		<-p.exited
		if t.Failed() || p.printed("DATA RACE") {
			t.Errorf("%v printed:\n%s", p.Args, p.text())
		}
	})
	return p
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return launch(t, streamd(args...))
}

// startDaemon runs the config that a format and its arguments make.
func startDaemon(t *testing.T, format string, args ...any) *process {
	t.Helper()
	return start(t, "run", configFilef(t, format, args...))
}

func startProgram(t *testing.T, program string, args ...string) *process {
	t.Helper()
	return launch(t, exec.Command(program, args...))
}

// startCamera returns an RTSP camera that sends only the frames that it is told to.
func startCamera(t *testing.T) *testmedia.Camera { return (&testmedia.Camera{}).Start(t) }

func freeAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", testnats.FreePort(t)) }

// await waits for a pattern in the output, and returns its last group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	testnats.Eventually(p.t, "it prints "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.text())
		return match != nil
	})
	return match[len(match)-1]
}

// exits waits for the end, and checks the exit code and the words printed.
func (p *process) exits(code int, words ...string) {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(10 * time.Minute):
		p.t.Fatal("it did not exit")
	}
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("it exited with %d, want %d", got, code)
	}
	for _, word := range words {
		if !p.printed(word) {
			p.t.Errorf("it did not print %q", word)
		}
	}
}

func (p *process) terminate() {
	p.t.Helper()
	must(p.t, p.Process.Signal(syscall.SIGTERM))
	p.exits(0)
}

func (p *process) natsURL() string { return p.await(`msg=publishing url=(\S+)`) }

func (p *process) httpURL() string { return p.await(`msg="serving the status page" url=(\S+)`) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func configFile(t *testing.T, text string) string { return write(t, "config.yaml", text) }

func configFilef(t *testing.T, format string, args ...any) string {
	return configFile(t, fmt.Sprintf(format, args...))
}

// export returns the folder that a config exports to.
func export(t *testing.T, config string, args ...string) string {
	t.Helper()
	out := t.TempDir()
	start(t, append([]string{"export", config, "--out", out}, args...)...).exits(0)
	return out
}

func exported(t *testing.T, folder, stream string) (bodies [][]byte) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, stream, "*"))
	for _, path := range paths {
		body, err := os.ReadFile(path)
		must(t, err)
		bodies = append(bodies, body)
	}
	return bodies
}

func decode(t *testing.T, body []byte) *tensor.Message {
	t.Helper()
	message, err := tensor.Decode(body)
	must(t, err)
	return message
}

// listen returns the function that waits for a subject's next message.
func listen(t *testing.T, url, subject string, options ...nats.Option) func() *nats.Msg {
	t.Helper()
	conn := testnats.Connect(t, url, options...)
	subscription, err := conn.SubscribeSync(subject)
	must(t, err)
	must(t, conn.Flush())
	return func() *nats.Msg {
		t.Helper()
		message, err := subscription.NextMsg(time.Minute)
		must(t, err)
		return message
	}
}

func fromJSON[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

// installed returns the path of a program that make does not install. Without it the test is skipped, but not in CI.
func installed(t *testing.T, program, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("%v (on Debian: apt install %s)", err, debianPackage)
	}
	return path
}
