package test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// counted is a source of so many frames, of which number n is n modulo 256 all over.
func counted(frames, rate int) string {
	return fmt.Sprintf("lavfi:nullsrc=s=2x2:r=%d,format=gray,geq=lum='mod(N,256)',trim=end_frame=%d", rate, frames)
}

// large makes a tensor of 1.5 MB, which a stock server does not take inline.
const large = "pipeline: [resize: {width: 700, height: 700, filter: nearest}]"

func subscribeUntilEnd(t *testing.T, url, subject string, options ...client.Option) *client.Subscription {
	conn := testnats.Connect(t, url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1))
	subscription, err := client.Subscribe(conn, subject, append(options, client.UntilEnd())...)
	must(t, err)
	return subscription
}

// readToEnd shows each message to a function, and returns the error that ends them.
func readToEnd(t *testing.T, subscription *client.Subscription, see func(*client.Message)) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for {
		message, err := subscription.Next(ctx)
		if errors.Is(err, client.ErrEnded) {
			return err
		}
		must(t, err)
		see(message)
		message.Release()
	}
}

// expectAll reads a file's frames in order. It does the work of a loop after each.
func expectAll(t *testing.T, subscription *client.Subscription, count int, work func(*client.Message)) {
	t.Helper()
	got := 0
	_ = readToEnd(t, subscription, func(message *client.Message) {
		if message.Seq != uint64(got) || message.Samples[0].Index != int64(got) {
			t.Fatalf("message %d, of frame %d, came as number %d", message.Seq, message.Samples[0].Index, got)
		}
		got++
		work(message)
	})
	if got != count || subscription.Skipped() != 0 {
		t.Errorf("%d of %d came, and %d are skipped", got, count, subscription.Skipped())
	}
}

func TestAnUnpacedFileWaitsForASlowReader(t *testing.T) {
	for name, c := range map[string]struct{ subject, keys, more string }{
		"inline":  {"frames.s", "pipeline: [resize: {width: 500, height: 500, filter: nearest}]", ""},
		"fetched": {"frames.s", large, ""},
		"shared":  {"frames.s", large + ", transport: shm", ""},
		"a batch": {"batches.b", "seed: 0", "batches: {b: {streams: [s], transport: shm, " + large + "}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := stockServer(t)
			frames := subscribeUntilEnd(t, url, c.subject)
			p := startDaemon(t, "nats: {url: %q, keep_mib: 8}\nhttp: off\nshm: {folder: %s}\n%s\n"+
				"streams: {s: {source: %q, pace: false, %s}}", url, t.TempDir(), c.more, counted(120, 25), c.keys)
			expectAll(t, frames, 120, func(message *client.Message) {
				time.Sleep(10 * time.Millisecond)
				if !isWhole(message) {
					t.Fatalf("message %d is not whole", message.Seq)
				}
			})
			p.exits(0)
			if name == "shared" && p.printed("every slot") {
				t.Error("the reader's backlog took every slot")
			}
		})
	}
}

func TestAFilesDetectionsWaitForAReaderThatStartsLate(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	serve(t, url, "m", numberOf)
	found := subscribeUntilEnd(t, url, "detections.>")
	const config = "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pipeline: [detect: m, nms: {format: boxes}]}}"
	startDaemon(t, config, url, counted(109, 100)).exits(0)
	expectAll(t, found, 109, func(*client.Message) {})
}

func TestAFileLosesNothingWhenItsServerRestarts(t *testing.T) {
	t.Parallel()
	port := testnats.FreePort(t)
	broker := testnats.Start(t, &server.Options{Port: port})
	url := broker.ClientURL()
	frames := subscribeUntilEnd(t, url, "frames.s")
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pace: false}}", url, counted(6000, 25))
	expectAll(t, frames, 6000, func(message *client.Message) {
		if message.Seq == 1000 {
			broker.Shutdown()
			testnats.Start(t, &server.Options{Port: port})
		}
	})
	p.exits(0)
}

func TestASubscriberThatWasStartedFirstGetsTheFirstFrame(t *testing.T) {
	picture := testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1")
	for _, pace := range []bool{true, false} {
		t.Run(fmt.Sprint("pace ", pace), func(t *testing.T) {
			t.Parallel()
			address := freeAddress(t)
			plain := testnats.Connect(t, address, nats.RetryOnFailedConnect(true), nats.ReconnectWait(time.Second))
			raw, err := plain.SubscribeSync("streamd.frames.s")
			must(t, err)
			conn := testnats.Connect(t, address, nats.RetryOnFailedConnect(true), nats.ReconnectWait(time.Second))
			p := startDaemon(t, "nats: {listen: %q}\nhttp: off\nstreams: {s: {source: %q, pace: %t}}", address, picture, pace)
			frames, err := client.Subscribe(conn, "frames.s", client.UntilEnd())
			must(t, err)
			expectAll(t, frames, 1, func(*client.Message) {})
			_, err = raw.NextMsg(time.Minute)
			must(t, err)
			p.exits(0)
		})
	}
}

func TestUntilEndWaitsForEveryStreamAndNamesThoseThatFail(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	all := subscribeUntilEnd(t, url, "frames.>", client.Also("events.*"))
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\ndefaults: {pace: false}\n"+
		"streams: {short: %q, long: {source: %q, outputs: {a: {}, b: {fps: 5}}}, missing: none.mp4}",
		url, counted(1, 25), counted(500, 25))
	counts := map[string]int{}
	var ended []string
	err := readToEnd(t, all, func(message *client.Message) {
		if message.Event == nil {
			counts[strings.TrimPrefix(message.Subject, "streamd.frames.")]++
		} else if message.Event.Event == "ended" {
			ended = append(ended, message.Event.Stream)
		}
	})
	slices.Sort(ended)
	got := fmt.Sprint(counts, ended, all.Skipped())
	if want := "map[long.a:500 long.b:100 short:1] [long missing short] 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !strings.Contains(err.Error(), "missing failed") {
		t.Errorf("it ended with %q", err)
	}
	p.exits(1)
}

func TestWhatASlowReaderGetsAndSkipsAddsUp(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	frames := subscribeUntilEnd(t, url, "frames.s", client.Newest())
	p := startDaemon(t, "nats: {url: %q, keep_mib: 4}\nhttp: off\nstreams: {s: {source: %q, pace: false, %s}}",
		url, counted(300, 25), large)
	var got uint64
	_ = readToEnd(t, frames, func(*client.Message) {
		got++
		time.Sleep(50 * time.Millisecond)
	})
	if got+frames.Skipped() != 300 {
		t.Errorf("%d of 300 came, and %d are skipped", got, frames.Skipped())
	}
	p.exits(0)
}

func TestADaemonThatWaitsForAReaderStillStops(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	frames := subscribeUntilEnd(t, url, "frames.s")
	p := startDaemon(t, "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pace: false, %s}}",
		url, counted(5000, 25), large)
	_, err := frames.Next(t.Context())
	must(t, err)
	p.terminate()
	if !p.printed("stopped=shutdown") {
		t.Error("the stream was not stopped")
	}
}
