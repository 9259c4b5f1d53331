package test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAStopLosesNoResultThatWaitsForTheStore(t *testing.T) {
	t.Parallel()
	outside := testnats.Start(t, &server.Options{})
	url, cache := outside.ClientURL(), t.TempDir()
	serve(t, url, "m", numberOf)
	run := func(streams string) *process {
		command := streamd("run", storing(t, url, "gib: 0.01", streams))
		command.Env = append(command.Env, "XDG_CACHE_HOME="+cache)
		return launch(t, command)
	}
	daemon := run("cam: " + detectedCamera)
	daemon.awaitStoreProblem("start nats-server with -js")
	daemon.awaitMoreFrames("cam")
	daemon.terminate()
	daemon.await("the next start stores them")

	must(t, outside.EnableJetStream(&server.JetStreamConfig{StoreDir: t.TempDir()}))
	daemon = run("")
	daemon.await("that an earlier daemon left")
	reader, count := readDurably(t, url, "shop", "detections.cam", client.Also("events.cam")), uint64(0)
	message := reader.next()
	for ; message.Event == nil || message.Event.Event != "ended"; message = reader.next() {
		if message.Event == nil {
			count++
		}
	}
	if count == 0 || count != message.Event.Published || reader.Skipped() != 0 {
		t.Errorf("%d results are stored of %d, with %d skipped", count, message.Event.Published, reader.Skipped())
	}
	daemon.terminate()
}
