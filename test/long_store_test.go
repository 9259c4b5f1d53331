//go:build long

package test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestLongStoreOutlivesItsServersAndReaders(t *testing.T) {
	t.Run("embedded", func(t *testing.T) {
		binary := filepath.Join(t.TempDir(), "nats-server")
		startProgram(t, "go", "build", "-o", binary, "github.com/nats-io/nats-server/v2").exits(0)
		checkStoreFailover(t, binary)
	})
	t.Run("debian", func(t *testing.T) { checkStoreFailover(t, installed(t, "nats-server", "nats-server")) })
}

// startServers returns the URL of three servers, and the way to kill one by its name and start it again.
func startServers(t *testing.T, binary string) (url string, restart func(name string)) {
	var addresses, routes []string
	for range 3 {
		addresses, routes = append(addresses, freeAddress(t)), append(routes, freeAddress(t))
	}
	servers := map[string]*process{}
	for i := range 3 {
		const text = "server_name: n%d\nlisten: %q\njetstream {store_dir: %q}\n" +
			`cluster {name: test, listen: %q, routes: ["nats://%s"]}`
		config := fmt.Sprintf(text, i, addresses[i], t.TempDir(), routes[i], strings.Join(routes, `", "nats://`))
		servers[fmt.Sprint("n", i)] = startProgram(t, binary, "-c", write(t, "nats.conf", config))
	}
	return "nats://" + strings.Join(addresses, ",nats://"), func(name string) {
		must(t, servers[name].Process.Kill())
		<-servers[name].exited
		servers[name] = launch(t, exec.Command(binary, servers[name].Args[1:]...))
	}
}

// leaderOf waits until a stream's followers have caught up.
func leaderOf(t *testing.T, js jetstream.JetStream, name string) (leader string) {
	testnats.Eventually(t, name+" has a leader and two followers", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return false
		}
		info := stream.CachedInfo().Cluster
		leader = info.Leader
		return leader != "" && len(info.Replicas) == 2 && info.Replicas[0].Current && info.Replicas[1].Current
	})
	return leader
}

func checkStoreFailover(t *testing.T, binary string) {
	url, restart := startServers(t, binary)
	servePatiently(t, url, numberOf)
	const file = "{source: 'lavfi:testsrc2=s=64x48:r=25', pipeline: [detect: {subject: m, timeout: 1s}, nms: boxes]}"
	daemon := start(t, "run", storing(t, url, "gib: 0.1", "cam: "+detectedCamera+", file: "+file))
	daemon.awaitStored(20)
	js, err := jetstream.New(patient(t, url))
	must(t, err)

	next := map[string]uint64{}
	read := func(reader durableReader) {
		message := reader.next()
		if message.Seq != next[message.Subject] || reader.Skipped() != 0 {
			t.Fatalf("on %s came %d for %d", message.Subject, message.Seq, next[message.Subject])
		}
		next[message.Subject]++
	}
	for round := range 6 {
		reader := readDurably(t, url, "shop", "detections.>")
		read(reader)
		restart(leaderOf(t, js, []string{"streamd-results", "streamd-marks"}[round%2]))
		for goal := daemon.publishedOf("file") + 50; next["streamd.detections.file"] < goal; {
			read(reader)
		}
		must(t, reader.Finish(t.Context()))
		must(t, reader.Close())
	}
	daemon.terminate()

	last := readDurably(t, url, "shop", "detections.>", client.UntilEnd())
	for _, stream := range []string{"cam", "file"} {
		var published uint64
		_, err := fmt.Sscan(daemon.await(`msg="stream ended" stream=`+stream+` messages=(\d+)`), &published)
		must(t, err)
		for next["streamd.detections."+stream] < published {
			read(last)
		}
	}
	t.Log("read in order, each once:", next)
}
