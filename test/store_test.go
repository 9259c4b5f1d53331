package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

const (
	toBoxes        = "pipeline: [detect: {subject: m, timeout: 1m}, nms: boxes]"
	detectedCamera = "{source: 'lavfi:testsrc2=s=64x48:r=50', live: true, pipeline: [detect: m, nms: boxes]}"
)

// storing returns a config with a store on an outside server.
func storing(t *testing.T, url, store, streams string) string {
	const text = "nats: {url: %q, store: {%s}}\nhttp: {listen: '127.0.0.1:0'}\nstreams: {%s}"
	return configFilef(t, text, url, store, streams)
}

// embeddedStore returns a config whose server stays at one URL from run to run.
func embeddedStore(t *testing.T, store, streams string) (config, url string) {
	const text = "nats: {listen: %q, store: {%s}}\nhttp: {listen: '127.0.0.1:0'}\nstreams: {%s}"
	address := freeAddress(t)
	return configFilef(t, text, address, store, streams), "nats://" + address
}

func numberedFile(t *testing.T, frames int) string {
	return fmt.Sprintf("s: {source: %q, pace: false, %s}", testmedia.Clip(t, "n.mp4", frames, 10), toBoxes)
}

// patient is a connection that waits for its server, as often as that starts.
func patient(t *testing.T, url string) *nats.Conn {
	conn := testnats.Connect(t, url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(50*time.Millisecond), nats.ReconnectJitter(0, 0))
	testnats.Eventually(t, "the server is up", conn.IsConnected)
	return conn
}

func servePatiently(t *testing.T, url string, model func(*client.Message) (outputs, error)) {
	conn := patient(t, url)
	answer := func(_ context.Context, request *client.Message) (outputs, error) { return model(request) }
	go func() { _ = client.Serve(t.Context(), conn, "m", answer) }()
}

type durableReader struct {
	*client.Subscription
	t    *testing.T
	conn *nats.Conn
}

func readDurably(t *testing.T, url, name, subject string, options ...client.Option) durableReader {
	t.Helper()
	conn := patient(t, url)
	subscription, err := client.Subscribe(conn, subject, append(options, client.Durable(name))...)
	must(t, err)
	return durableReader{subscription, t, conn}
}

func (r durableReader) try() (*client.Message, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	return r.Next(ctx)
}

func (r durableReader) next() *client.Message {
	r.t.Helper()
	message, err := r.try()
	must(r.t, err)
	return message
}

// want reads a numbered file's results, from one seq up to another.
func (r durableReader) want(from, to int) {
	r.t.Helper()
	for i := from; i < to; i++ {
		message := r.next()
		found, err := message.Detections()
		if err != nil || message.Seq != uint64(i) || len(found) != 1 || found[0].Class != i {
			r.t.Fatalf("for %d came %+v with %v (%v)", i, message.Metadata, found, err)
		}
	}
}

func (r durableReader) wantEnd(skipped uint64) {
	r.t.Helper()
	if message, err := r.try(); !errors.Is(err, client.ErrEnded) || r.Skipped() != skipped {
		r.t.Fatalf("at the end came %+v and %v, with %d skipped", message, err, r.Skipped())
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func storedResults(t *testing.T, url string) jetstream.Stream {
	t.Helper()
	js, err := jetstream.New(patient(t, url))
	must(t, err)
	stream, err := js.Stream(t.Context(), "streamd-results")
	must(t, err)
	return stream
}

func (p *process) awaitStored(more float64) {
	p.t.Helper()
	goal := p.metric("streamd_store_written_total") + more
	testnats.Eventually(p.t, "more is stored", func() bool { return p.metric("streamd_store_written_total") >= goal })
}

func (p *process) awaitStoreProblem(words string) {
	p.t.Helper()
	p.await(`level=ERROR msg="the store cannot be written.*` + words)
	testnats.Eventually(p.t, "the status and the metrics have the problem", func() bool {
		return p.hasProblem("no_store", words) && p.metric("streamd_store_writable") == 0
	})
}

func (p *process) awaitMoreFrames(stream string) {
	p.t.Helper()
	before := p.awaitStream(stream, isPublishing).LastFrame
	p.awaitStream(stream, func(s status.Stream) bool { return s.LastFrame > before })
}

func TestADurableCarriesOnAfterTheLastMessageThatItFinished(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	live, err := client.Subscribe(testnats.Connect(t, url), "streamd.>", client.UntilEnd())
	must(t, err)
	config := storing(t, url, "", numberedFile(t, 30))
	start(t, "run", config).exits(0)
	results := 0
	for message, err := live.Next(t.Context()); err == nil; message, err = live.Next(t.Context()) {
		if message.Event == nil {
			results++
		}
	}
	if results != 30 || live.Skipped() != 0 {
		t.Errorf("a live subscriber got %d results, and skipped %d", results, live.Skipped())
	}

	first := readDurably(t, url, "shop", "detections.>")
	first.want(0, 10)
	first.conn.Close()
	second := readDurably(t, url, "shop", "detections.>")
	second.want(9, 20)
	must(t, second.Finish(t.Context()))
	must(t, second.Close())
	third := readDurably(t, url, "shop", "detections.>", client.UntilEnd())
	third.want(20, 30)
	third.wantEnd(0)
	readDurably(t, url, "shop", "detections.>", client.UntilEnd()).wantEnd(0)

	start(t, "run", config).exits(0)
	both := readDurably(t, url, "other", "detections.s", client.UntilEnd())
	both.want(0, 30)
	both.want(0, 30)
	both.wantEnd(0)
	events := readDurably(t, url, "events", "events.s")
	a, b := events.next().Event, events.next().Event
	if a.Event != "connected" || b.Event != "ended" || b.Published != 30 {
		t.Errorf("the events are %+v and %+v", a, b)
	}
}

func TestADurableMissesNothingWhenTheDaemonIsKilled(t *testing.T) {
	t.Parallel()
	config, url := embeddedStore(t, "folder: results", "s: "+detectedCamera)
	daemon := start(t, "run", config)
	servePatiently(t, url, numberOf)
	reader := readDurably(t, url, "shop", "detections.s")
	last := reader.next()
	for round := range 3 {
		daemon.awaitStored(10)
		acknowledged := uint64(daemon.metric("streamd_store_written_total")) - 1 // less its event
		must(t, daemon.Process.Kill())
		<-daemon.exited
		daemon = start(t, "run", config)
		if round == 1 {
			reader.conn.Close()
			reader = readDurably(t, url, "shop", "detections.s")
			if again := reader.next(); again.Run != last.Run || again.Seq != last.Seq {
				t.Fatalf("the unfinished message was %+v, and now comes %+v", last.Metadata, again.Metadata)
			}
		}
		message := reader.next()
		for ; message.Run == last.Run && message.Seq == last.Seq+1; message = reader.next() {
			last = message
		}
		if last.Seq+1 < acknowledged || message.Seq != 0 || reader.Skipped() != 0 {
			t.Fatalf("of %d results %d came, then seq %d; %d skipped", acknowledged, last.Seq+1, message.Seq, reader.Skipped())
		}
		last = message
	}

	folder, err := os.Stat(filepath.Join(filepath.Dir(config), "results"))
	if err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v (%v)", folder, err)
	}
	start(t, "run", config, "--nats-listen", "127.0.0.1:0").exits(1, "nats.store.folder: another daemon uses")
}

func TestAnEmbeddedServerStaysForADurableAndItsNextRunIsAwaited(t *testing.T) {
	t.Parallel()
	config, url := embeddedStore(t, "folder: results", numberedFile(t, 20))
	for run := range 2 {
		daemon := start(t, "run", config)
		reader := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
		if run == 0 {
			servePatiently(t, url, numberOf)
		}
		reader.want(0, 5)
		daemon.await("waiting for the durable readers")
		reader.want(5, 20)
		reader.wantEnd(0)
		daemon.exits(0)
	}
}

func TestAnEmbeddedServerStaysForAnIdleDurableWhoseLookIsSlow(t *testing.T) {
	t.Parallel()
	config, url := embeddedStore(t, "folder: results", numberedFile(t, 3))
	daemon := start(t, "run", config)
	reader := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
	servePatiently(t, url, numberOf)
	reader.want(0, 3)
	reader.wantEnd(0)
	daemon.exits(0)

	// The reader knows of that end, so it keeps asking whether a run is starting. This leaves it waiting for an answer.
	daemon = start(t, "run", config)
	conn := patient(t, url)
	_, err := conn.SubscribeSync(wire.StoreNames("streamd").Starting("s"))
	must(t, err)
	must(t, conn.Flush())
	reader = readDurably(t, url, "shop", "detections.s", client.UntilEnd())
	reader.want(0, 3)
	reader.wantEnd(0)
	daemon.exits(0)
}

func TestLargeResultsAreWholeInTheStoreOrRefused(t *testing.T) {
	t.Parallel()
	url := testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL()
	values := func(frame int64) []int32 {
		values := make([]int32, 600_000)
		for i := range values {
			values[i] = int32(i) + int32(frame)
		}
		return values
	}
	serve(t, url, "m", func(request *client.Message) (outputs, error) {
		return outputs{"raw": tensor.Of(values(request.Samples[0].Index), 1, 600_000)}, nil
	})
	const keys = "s: {source: %q, pace: false, transport: shm, pipeline: [detect: {subject: m, timeout: 1m}]}"
	stream := fmt.Sprintf(keys, testmedia.Clip(t, "n.mp4", 3, 10))
	start(t, "run", storing(t, url, "", stream)).exits(0)
	reader := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
	for frame := range int64(3) {
		if !bytes.Equal(reader.next().Tensors["raw"].Data, tensor.Of(values(frame), 1, 600_000).Data) {
			t.Errorf("frame %d is not whole", frame)
		}
	}
	reader.wantEnd(0)
	start(t, "run", storing(t, url, "gib: 0.002", stream)).exits(1, "is over half of the store; raise nats.store.gib")
}

func TestFilesWaitForAStoreThatIsAwayAndCamerasDoNot(t *testing.T) {
	t.Parallel()
	outside := testnats.Start(t, &server.Options{})
	url := outside.ClientURL()
	serve(t, url, "m", numberOf)
	_, err := client.Subscribe(patient(t, url), "detections.>", client.Durable("shop"))
	wantError(t, err, "set nats.store in the daemon's config")

	daemon := start(t, "run", storing(t, url, "gib: 0.01", "cam: "+detectedCamera+", "+numberedFile(t, 20)))
	daemon.awaitStoreProblem("start nats-server with -js")
	_, err = client.Subscribe(patient(t, url), "detections.>", client.Durable("shop"))
	wantError(t, err, "the daemon cannot open its store: the server has no JetStream")
	daemon.awaitMoreFrames("cam")
	if published := daemon.metric(`streamd_stream_frames_published_total{output="",stream="s"}`); published > 0 {
		t.Errorf("the file has published %v results that are not stored", published)
	}

	must(t, outside.EnableJetStream(&server.JetStreamConfig{StoreDir: t.TempDir()}))
	daemon.await("the store works again")
	file := readDurably(t, url, "file", "detections.s", client.UntilEnd())
	file.want(0, 20)
	file.wantEnd(0)
	daemon.terminate()
	camera, count := readDurably(t, url, "camera", "detections.cam", client.Also("events.cam")), uint64(0)
	message := camera.next()
	for ; message.Event == nil || message.Event.Event != "ended"; message = camera.next() {
		if message.Event == nil {
			count++
		}
	}
	if count != message.Event.Published || camera.Skipped() != 0 {
		t.Errorf("%d results are stored of %d, with %d skipped", count, message.Event.Published, camera.Skipped())
	}
}

func TestResultsThatWereRemovedUnreadAreCounted(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	file := numberedFile(t, 30)
	start(t, "run", storing(t, url, "", file)).exits(0)
	for _, name := range []string{"some", "all"} {
		reader := readDurably(t, url, name, "detections.s")
		reader.want(0, 6)
		must(t, reader.Close())
	}
	stream := storedResults(t, url)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeKeep(11))) // ten results, and the end
	some := readDurably(t, url, "some", "detections.s", client.UntilEnd())
	some.want(20, 30)
	some.wantEnd(15)

	daemon := start(t, "run", storing(t, url, "keep: 1s, gib: 0.5", "idle: '"+smallPicture+"'"))
	daemon.await("changing the store's limits")
	testnats.Eventually(t, "all has aged out", func() bool {
		info, err := stream.Info(t.Context())
		return err == nil && info.State.FirstSeq > 32 && info.Config.MaxBytes == 1<<29
	})
	if skipped := readDurably(t, url, "all", "detections.s").Skipped(); skipped != 25 {
		t.Errorf("it has skipped %d", skipped)
	}
}

func TestADurableFindsItsPlaceInAStoreThatWasMadeAnew(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	config := storing(t, url, "", numberedFile(t, 20))
	start(t, "run", config).exits(0)
	before := readDurably(t, url, "shop", "detections.s")
	before.want(0, 10)
	must(t, before.Close())
	js, _ := jetstream.New(before.conn)
	must(t, js.DeleteStream(t.Context(), "streamd-results"))
	start(t, "run", config).exits(0)
	readDurably(t, url, "shop", "detections.s").want(0, 20)
}

func TestADurablesNameHasOneReaderAndOneSetOfSubjects(t *testing.T) {
	t.Parallel()
	outside := jetStreamWithDetector(t)
	url := outside.ClientURL()
	start(t, "run", storing(t, url, "", numberedFile(t, 10))).exits(0)
	conn, shop := patient(t, url), client.Durable("shop")
	refuses := func(words, subject string, options ...client.Option) {
		t.Helper()
		_, err := client.Subscribe(conn, subject, options...)
		wantError(t, err, words)
	}
	refuses("a store keeps the detections and events", "frames.s", shop)
	refuses("a store keeps the detections and events", "streamd.>", shop)
	refuses("cannot have Queue", "detections.s", shop, client.Queue("q"))
	refuses("a durable's name must be", "detections.s", client.Durable("a.b"))

	proxy := testnats.StartProxy(t, outside)
	frozen := readDurably(t, proxy.URL, "shop", "detections.s")
	frozen.want(0, 3)
	refuses("the durable shop is in use by process", "detections.s", shop)
	thaw := proxy.Freeze(t)
	successor := readDurably(t, url, "shop", "detections.s")
	successor.want(2, 5)
	thaw()
	_, err := frozen.try()
	wantError(t, err, "another process has taken over the durable shop")
	successor.want(5, 10)
	must(t, successor.Close())
	refuses("the durable shop reads detections.s, and keeps its place only in those", "detections.>", shop)
}

func TestAStoreOfALaterFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	config := storing(t, url, "", numberedFile(t, 2))
	start(t, "run", config).exits(0)
	conn, settings := patient(t, url), storedResults(t, url).CachedInfo().Config
	if settings.Description != "streamd store, format 1" {
		t.Errorf("it says %q", settings.Description)
	}
	settings.Description = "streamd store, format 2"
	js, _ := jetstream.New(conn)
	_, err := js.UpdateStream(t.Context(), settings)
	must(t, err)
	const refusal = "the store has format 2, and this program knows only 1"
	start(t, "run", config).await(refusal)
	_, err = client.Subscribe(conn, "detections.s", client.Durable("shop"))
	wantError(t, err, refusal)
}

func TestAClustersNodesShareOneStore(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	const text = "nats: {url: %q, store: {}}\ncluster: site\nhttp: {listen: '127.0.0.1:0'}\nstreams: {s: %s}"
	config := configFilef(t, text, url, detectedCamera)
	first := start(t, "run", config)
	first.awaitStored(5)
	second := start(t, "run", config)
	testnats.Eventually(t, "both have joined", func() bool { return len(second.report().Nodes) == 2 })
	first.terminate()
	second.awaitStored(10)
	second.terminate()

	reader := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
	var runs []string
	var next, count uint64
	for message, err := reader.try(); !errors.Is(err, client.ErrEnded); message, err = reader.try() {
		must(t, err)
		if len(runs) == 0 || runs[len(runs)-1] != message.Run {
			runs, next = append(runs, message.Run), 0
		}
		if message.Seq != next {
			t.Fatalf("for %d came %d", next, message.Seq)
		}
		next, count = next+1, count+1
	}
	info, err := storedResults(t, url).Info(t.Context(), jetstream.WithSubjectFilter(">"))
	must(t, err)
	stored := info.State.Subjects["streamd-store.results.detections.s"]
	if len(runs) != 2 || count+reader.Skipped() != stored {
		t.Errorf("of %d results, %d came in the runs %v, and %d were skipped", stored, count, runs, reader.Skipped())
	}
}

func TestADurableDropsRepeatsAndWhatAnOldOwnerStoredLate(t *testing.T) {
	t.Parallel()
	url := jetStreamWithDetector(t).ClientURL()
	start(t, "run", storing(t, url, "", numberedFile(t, 1))).exits(0)
	stored, err := storedResults(t, url).GetLastMsgForSubject(t.Context(), "streamd-store.results.detections.s")
	must(t, err)
	js, _ := jetstream.New(patient(t, url))
	for _, text := range []string{"old 0 1", "new 0 2", "old 1 1", "new 0 2", "new 1 2"} {
		words := strings.Fields(text)
		header := nats.Header{"Streamd-Run": words[:1], "Streamd-Seq": words[1:2], "Streamd-Lease": words[2:]}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: stored.Subject, Header: header, Data: stored.Data})
		must(t, err)
	}
	before := readDurably(t, url, "shop", "detections.s")
	for range 3 {
		before.next()
	}
	must(t, before.Finish(t.Context()))
	must(t, before.Close())
	after := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
	after.next()
	after.wantEnd(1)
}
