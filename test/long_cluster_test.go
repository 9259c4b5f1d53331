//go:build long

package test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testnats"
)

// site is three NATS servers and three daemons, which share twelve cameras.
type site struct {
	t       *testing.T
	binary  string
	servers map[string]*process
	configs map[string]string
	url     string
	nodes   map[string]*process
	config  string
	conn    *nats.Conn

	mutex   sync.Mutex
	runs    map[string][]string // that the Go client has delivered of each stream, in order
	last    map[string]time.Time
	longest time.Duration // between two frames of any stream
}

const siteCameras = 12

func newSite(t *testing.T, binary string) *site {
	s := &site{
		t: t, binary: binary, servers: map[string]*process{}, configs: map[string]string{}, nodes: map[string]*process{},
		runs: map[string][]string{}, last: map[string]time.Time{},
	}
	var urls, routes []string
	for range 3 {
		urls = append(urls, freeAddress(t))
		routes = append(routes, freeAddress(t))
	}
	for i, name := range []string{"n1", "n2", "n3"} {
		s.configs[name] = write(t, "nats.conf", fmt.Sprintf(`server_name: %s
listen: %q
jetstream {store_dir: %q}
cluster {name: test, listen: %q, routes: ["nats://%s"]}
`,
			name, urls[i], t.TempDir(), routes[i], strings.Join(routes, `", "nats://`)))
		s.startServer(name)
	}
	s.url = "nats://" + strings.Join(urls, ",nats://")
	camera := startCamera(t)
	streams := ""
	keepFilming(t, camera, new(0))
	for i := range siteCameras {
		streams += fmt.Sprintf("cam%d: %q, ", i, camera.URL)
	}
	s.config = configFile(t, sharedConfig(s.url, "{"+streams+"}"))
	for _, name := range []string{"a", "b", "c"} {
		s.startNode(name)
	}
	s.conn = testnats.Connect(t, s.url,
		nats.PingInterval(500*time.Millisecond), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	frames, err := client.Subscribe(s.conn, "streamd.frames.*")
	must(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for message, err := frames.Next(t.Context()); err == nil; message, err = frames.Next(t.Context()) {
			s.take(message)
		}
	}()
	return s
}

func (s *site) startServer(name string) {
	s.servers[name] = launch(s.t, exec.Command(s.binary, "-c", s.configs[name]))
	s.servers[name].await("Server is ready")
}

func (s *site) startNode(name string) {
	command := exec.Command("../bin/streamd", "run", s.config)
	command.Env = []string{"NODE=" + name, "LABELS="}
	s.nodes[name] = launch(s.t, command)
}

func (s *site) take(message *client.Message) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	stream := message.Samples[0].Stream
	switch runs := s.runs[stream]; slices.Index(runs, message.Run) {
	case -1:
		s.runs[stream] = append(runs, message.Run)
	case len(runs) - 1:
	default:
		s.t.Errorf("%s: a frame of an old owner came after its successor's", stream)
	}
	if last, known := s.last[stream]; known {
		s.longest = max(s.longest, time.Since(last))
	}
	s.last[stream] = time.Now()
}

func (s *site) awaitFrames() (longest time.Duration) {
	since := time.Now()
	testnats.Eventually(s.t, "every stream has a new frame", func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		fresh := 0
		for _, last := range s.last {
			if last.After(since) {
				fresh++
			}
		}
		if fresh == siteCameras {
			longest = s.longest
			s.longest = 0
		}
		return fresh == siteCameras
	})
	return longest
}

// survives has something happen, waits until a node sees those shares, and checks the longest silence of any stream.
func (s *site) survives(
	what string, limit time.Duration, happen func(), observer string, shares map[string]int,
) map[string]status.Stream {
	s.t.Helper()
	s.awaitFrames()
	happen()
	streams := s.nodes[observer].awaitShares(shares)
	silence := s.awaitFrames()
	s.t.Logf("%s: the longest silence was %.1f s", what, silence.Seconds())
	if silence > limit {
		s.t.Errorf("that is over %s", limit)
	}
	return streams
}

// leader returns the server that leads the bucket, once all three have caught up.
func (s *site) leader() (name string) {
	js, err := jetstream.New(s.conn)
	must(s.t, err)
	testnats.Eventually(s.t, "the bucket has a leader and two followers", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		bucket, err := js.Stream(ctx, "KV_streamd-site")
		if err != nil {
			return false
		}
		info := bucket.CachedInfo().Cluster
		name = info.Leader
		return name != "" && len(info.Replicas) == 2 && info.Replicas[0].Current && info.Replicas[1].Current
	})
	return name
}

func TestLongFailover(t *testing.T) {
	embedded := filepath.Join(t.TempDir(), "nats-server")
	startProgram(t, "go", "build", "-o", embedded, "github.com/nats-io/nats-server/v2").exits(0)
	t.Run("embedded", func(t *testing.T) { checkFailover(t, embedded) })
	t.Run("debian", func(t *testing.T) {
		const debian = "/usr/sbin/nats-server"
		if _, err := exec.LookPath(debian); err != nil {
			t.Skip("apt install nats-server")
		}
		checkFailover(t, debian)
	})
}

func checkFailover(t *testing.T, binary string) {
	const daemonLimit, serverLimit = 10 * time.Second, 15 * time.Second
	s := newSite(t, binary)
	three := map[string]int{"a": 4, "b": 4, "c": 4}
	two := map[string]int{"a": 6, "b": 6}
	signal := func(p *process, signal syscall.Signal) { must(t, p.Process.Signal(signal)) }
	step := func(what string, limit time.Duration, happen func(), shares map[string]int) {
		before := s.nodes["a"].report().Streams
		after := s.survives(what, limit, happen, "a", shares)
		for _, was := range before {
			wantOnlyMoved(t, map[string]status.Stream{was.Name: was}, after, "c")
		}
	}
	rejoin := func() { step("a daemon joins", time.Second, func() { s.startNode("c") }, three) }
	s.nodes["a"].awaitShares(three)

	step("kill -9", daemonLimit, func() { signal(s.nodes["c"], syscall.SIGKILL) }, two)
	rejoin()
	step("SIGTERM", 2*time.Second, func() { s.nodes["c"].terminate() }, two)
	rejoin()
	step("SIGSTOP", daemonLimit, func() { signal(s.nodes["c"], syscall.SIGSTOP) }, two)
	step("SIGCONT", time.Second, func() { signal(s.nodes["c"], syscall.SIGCONT) }, three)
	if ended := strings.Count(s.nodes["c"].text(), "stream ended"); ended != three["c"] {
		t.Errorf("the daemon that was continued gave up %d streams", ended)
	}

	for _, how := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for _, alsoADaemon := range []bool{false, true} {
			name := s.leader()
			shares := three
			what := fmt.Sprintf("the bucket's leader is %s", how)
			if alsoADaemon {
				shares = two
				what += ", with a daemon killed"
			}
			s.survives(what, serverLimit, func() {
				signal(s.servers[name], how)
				if alsoADaemon {
					signal(s.nodes["c"], syscall.SIGKILL)
				}
				// Only what comes after this shows that the streams have outlasted the election and any eviction.
				time.Sleep(serverLimit)
			}, "a", shares)
			_ = s.servers[name].Process.Kill()
			<-s.servers[name].exited
			s.startServer(name)
			if alsoADaemon {
				s.startNode("c")
			}
			s.nodes["a"].awaitShares(three)
		}
	}
	for _, node := range s.nodes {
		node.terminate()
	}
}
