package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func subscribe(t *testing.T, more ...Option) (*nats.Conn, *Subscription) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{}).ClientURL())
	subscription, err := Subscribe(conn, "frames.*", more...)
	if err != nil {
		t.Fatal(err)
	}
	return conn, subscription
}

func publish(t *testing.T, conn *nats.Conn, subject string, seq uint64, header nats.Header) {
	image := tensor.Tensor{DType: tensor.Uint8, Shape: []int{1}, Data: []byte{byte(seq)}}
	body, err := tensor.Header(tensor.Metadata{Seq: seq}, "image", image)
	message := &nats.Msg{Subject: "streamd." + subject, Header: header, Data: append(body, image.Data...)}
	if err := errors.Join(err, conn.PublishMsg(message)); err != nil {
		t.Fatal(err)
	}
}

func numbered(run string, seq uint64) nats.Header {
	return nats.Header{"Streamd-Run": {run}, "Streamd-Seq": {fmt.Sprint(seq)}}
}

// take returns the seq of each of the next messages.
func take(t *testing.T, s *Subscription, count int) (got []uint64) {
	t.Helper()
	for range count {
		message, err := s.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, message.Seq)
	}
	return got
}

func awaitBacklog(t *testing.T, s *Subscription, count int) {
	testnats.Eventually(t, "all have arrived", func() (have bool) {
		s.locked(func() { have = s.backlog.count == count })
		return have
	})
}

func TestASlowReaderGetsTheNewestOfEachStream(t *testing.T) {
	conn, subscription := subscribe(t)
	for seq := range uint64(10) {
		publish(t, conn, "frames.a", seq, nil)
		publish(t, conn, "frames.b", 100+seq, nil)
	}
	testnats.Eventually(t, "all have arrived", func() bool { return subscription.Skipped() == 18 })
	for _, want := range []uint64{9, 109} {
		message, err := subscription.Next(t.Context())
		if err != nil || message.Seq != want || message.Image().Data[0] != byte(want) {
			t.Errorf("got %+v, %v; want message %d", message, err, want)
		}
	}
}

func TestACamerasResultsAreKeptInOrderFor30Seconds(t *testing.T) {
	conn, s := subscribe(t, Also("detections.a"))
	for seq := range uint64(5) {
		publish(t, conn, "detections.a", seq, nil)
	}
	publish(t, conn, "frames.a", 9, nil)
	awaitBacklog(t, s, 6)
	s.locked(func() {
		for i, age := range []time.Duration{31 * time.Second, 29 * time.Second} {
			s.backlog.queues[results][i].arrived = time.Now().Add(-age)
		}
	})
	if got := take(t, s, 5); !slices.Equal(got, []uint64{9, 1, 2, 3, 4}) || s.Skipped() != 1 {
		t.Errorf("got %v, with %d skipped", got, s.Skipped())
	}
}

func TestNewestOptsOutOfKeepingResults(t *testing.T) {
	conn, s := subscribe(t, Also("detections.a"), Newest())
	for seq := range uint64(5) {
		publish(t, conn, "detections.a", seq, nil)
	}
	testnats.Eventually(t, "all have arrived", func() bool { return s.Skipped() == 4 })
	if got := take(t, s, 1); got[0] != 4 {
		t.Errorf("got %v", got)
	}
}

func TestEveryGapIsSkipped(t *testing.T) {
	expired := `{"length": 9, "fetch": "_INBOX.gone"}`
	for _, subject := range []string{"frames.a", "detections.a"} {
		conn, s := subscribe(t, Also("detections.*"))
		for _, sent := range []struct {
			run          string
			seq, skipped uint64
		}{{"a", 7, 0}, {"a", 8, 0}, {"a", 12, 3}, {"b", 2, 5}, {"a", 13, 5}, {"b", 3, 5}} {
			publish(t, conn, subject, sent.seq, numbered(sent.run, sent.seq))
			take(t, s, 1)
			if s.Skipped() != sent.skipped {
				t.Errorf("after %+v on %s, %d are skipped", sent, subject, s.Skipped())
			}
		}
		header := numbered("b", 4)
		header.Set("Streamd-Body", "fetch")
		reference := &nats.Msg{Subject: "streamd." + subject, Header: header, Data: []byte(expired)}
		if err := conn.PublishMsg(reference); err != nil {
			t.Fatal(err)
		}
		publish(t, conn, subject, 5, numbered("b", 5))
		if got := take(t, s, 1); got[0] != 5 || s.Skipped() != 6 {
			t.Errorf("after an expired body on %s came %v, with %d skipped", subject, got, s.Skipped())
		}
	}
}

func TestASubjectIsCompletedOrRefused(t *testing.T) {
	for given, want := range map[string]string{
		"frames.gate": "streamd.frames.gate", "detections.>": "streamd.detections.>", "events.*": "streamd.events.*",
		"frames.events": "streamd.frames.events", "site.a.frames.*": "site.a.frames.*", "streamd.>": "streamd.>",
		"events.frames.gate": "events.frames.gate", "a.events.frames.b": "a.events.frames.b", ">": ">",
		"gate": "", "frames": "", "streamd.frames": "", "detection.gate": "", "": "",
	} {
		got := completeSubject(given)
		if err := checkPattern(got); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q became %q (%v), want %q", given, got, err, want)
		}
	}
}

func TestOverlappingSubjectsGiveAMessageOnce(t *testing.T) {
	conn, s := subscribe(t, Also("detections.a", "streamd.>"))
	for _, subject := range []string{"streamd.bodies.a", "streamd.snapshot.a"} {
		if err := conn.Publish(subject, []byte("a request")); err != nil {
			t.Fatal(err)
		}
	}
	publish(t, conn, "detections.a", 1, nil)
	publish(t, conn, "detections.b", 2, nil)
	awaitBacklog(t, s, 2)
	if got := slices.Sorted(slices.Values(take(t, s, 2))); !slices.Equal(got, []uint64{1, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestAMessageCannotHaveReportsSentElsewhere(t *testing.T) {
	conn, s := subscribe(t)
	for seq, address := range []string{"doors.open", "other.bodies.a", "streamd.bodies.>", "streamd.bodies.a.1"} {
		header := numbered("a", uint64(seq))
		header.Set("Streamd-Flow", address)
		publish(t, conn, "frames.a", uint64(seq), header)
	}
	take(t, s, 4)
	s.locked(func() {
		if got := slices.Collect(maps.Keys(s.flows.known)); !slices.Equal(got, []string{"streamd.bodies.a.1"}) {
			t.Errorf("it reports to %v", got)
		}
	})
}

func TestABadMessageIsAnErrorAndNoMore(t *testing.T) {
	conn, subscription := subscribe(t)
	publish(t, conn, "frames.a", 0, nats.Header{"Streamd-Body": {"teleport"}})
	if err := conn.Publish("streamd.frames.b", []byte("hello")); err != nil {
		t.Fatal(err)
	}
	publish(t, conn, "frames.c", 1, nil)
	for _, want := range []string{"teleport", "frames.b: not a safetensors file"} {
		if _, err := subscription.Next(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if message, err := subscription.Next(t.Context()); err != nil || message.Subject != "streamd.frames.c" {
		t.Errorf("got %+v, %v", message, err)
	}
}

func TestNextEndsWithTheSubscriptionOrTheConnection(t *testing.T) {
	for _, end := range []func(*nats.Conn, *Subscription){
		func(conn *nats.Conn, _ *Subscription) { conn.Close() },
		func(_ *nats.Conn, s *Subscription) { _ = s.Close() },
	} {
		conn, subscription := subscribe(t)
		go end(conn, subscription)
		if _, err := subscription.Next(t.Context()); !errors.Is(err, ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnOldOwnerIsNotHeardAfterItsSuccessor(t *testing.T) {
	r, heard := newReceiver(t.Context(), &nats.Conn{}, options{}), ""
	for _, sent := range []string{"a 9", "a 10", "a 9", "b 9", "a 10", "a ", "a x"} {
		subject, lease, _ := strings.Cut(sent, " ")
		r.receive(&nats.Msg{Subject: subject, Header: nats.Header{"Streamd-Lease": {lease}}}, "frames")
		if r.backlog.take() != nil {
			heard += sent + ","
		}
	}
	if heard != "a 9,a 10,b 9,a 10,a ,a x," || r.skipped != 1 {
		t.Errorf("heard %s and skipped %d", heard, r.skipped)
	}
}
