package store

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func open(t *testing.T, url string) *Writer {
	w, err := Open(testnats.Connect(t, url), "a.b", Settings{Keep: time.Hour, GiB: 0.2}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func result(seq int, body []byte) wire.Message {
	meta := tensor.Metadata{Run: "r", Seq: uint64(seq), Samples: []tensor.Sample{{}}}
	return wire.Message{Metadata: meta, Body: wire.Body{Data: body}}
}

// wantStored waits for the writer, and compares the store's results with those of some seqs.
func wantStored(t *testing.T, w *Writer, seqs ...int) {
	t.Helper()
	testnats.Eventually(t, "nothing waits", func() bool { return w.Status().Waiting == 0 })
	stream, err := w.js.Stream(t.Context(), "a~b-results")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	results := jetstream.WithGetMsgSubject("a.b-store.results.detections.s")
	for stored, err := stream.GetMsg(t.Context(), 1, results); err == nil; {
		got = append(got, stored.Header.Get(wire.HeaderSeq))
		stored, err = stream.GetMsg(t.Context(), stored.Sequence+1, results)
	}
	for _, seq := range seqs {
		want = append(want, strconv.Itoa(seq))
	}
	if !slices.Equal(got, want) || w.Status().Problem != nil {
		t.Errorf("the store has %v for %v, and the problem %v", got, seqs, w.Status().Problem)
	}
}

func TestAWriteWhoseAnswerCameTooLateIsStoredOnce(t *testing.T) {
	t.Parallel()
	proxy := testnats.StartProxy(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}))
	w := open(t, proxy.URL)
	if err := w.Write(t.Context(), "s", "detections.s", result(0, nil)); err != nil {
		t.Fatal(err)
	}
	thaw := proxy.Freeze(t)
	for seq := 1; seq < 10; seq++ {
		w.Offer("s", "detections.s", result(seq, nil))
	}
	testnats.Eventually(t, "the write is given up", func() bool { return w.Status().Problem != nil })
	thaw()
	wantStored(t, w, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
}

func TestCamerasResultsWaitWithinABoundAndTheRestAreCounted(t *testing.T) {
	t.Parallel()
	outside := testnats.Start(t, &server.Options{})
	w, body := open(t, outside.ClientURL()), make([]byte, 16<<20)
	for seq := range 7 {
		w.Offer("s", "detections.s", result(seq, body))
	}
	w.Announce("s", []byte("{}"), true)
	if status := w.Status(); status.Waiting != 6 || status.Dropped != 2 {
		t.Errorf("the status is %+v", status)
	}
	if err := outside.EnableJetStream(&server.JetStreamConfig{StoreDir: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	wantStored(t, w, 0, 1, 2, 3, 6) // the last shows a durable the gap
}

func TestResultsAreStoredWhileTheMarksAreAway(t *testing.T) {
	t.Parallel()
	w := open(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(w.Write(t.Context(), "s", "detections.s", result(0, nil)))
	must(w.js.DeleteStream(t.Context(), w.names.MarksStream()))
	obstacle := jetstream.StreamConfig{Name: "obstacle", Subjects: []string{w.names.Ended(">")}}
	_, err := w.js.CreateStream(t.Context(), obstacle) // so that they cannot be made again
	must(err)
	w.probe()
	if w.Status().Problem == nil {
		t.Error("the missing marks are no problem")
	}
	w.Offer("s", "detections.s", result(1, nil))
	testnats.Eventually(t, "the result is stored", func() bool { return w.Status().Written == 2 })

	must(w.js.DeleteStream(t.Context(), obstacle.Name))
	w.probe()
	_, err = w.js.Stream(t.Context(), w.names.MarksStream())
	must(err)
}
