package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// Answers grow old while a reader waits for a fetch that a lost connection has cut off.
func TestAFilesMessageIsAskedForAgainWhenTheAnswerHasExpired(t *testing.T) {
	for expired, want := range map[int][]uint64{7: {0, 1}, maxExpired + 1: {1}} {
		conn, s := subscribe(t)
		const address = "streamd.bodies.a.1"
		ofFile := func(seq uint64) nats.Header {
			header := numbered("a", seq)
			header.Set(wire.HeaderFlow, address)
			return header
		}
		stale := &nats.Msg{Subject: s.flows.inbox, Header: ofFile(0)}
		stale.Header.Set(wire.HeaderBody, wire.Fetched)
		stale.Data, _ = json.Marshal(wire.Reference{Length: 100, Fetch: "streamd.bodies.TY6DJ2Q7WNPDUTG4WCOLIWX5MN.1"})
		first := *stale
		first.Subject = "streamd.frames.a"
		s.receive(&first, "frames")
		for range expired {
			s.inOrder(func() { s.receiveAnswer(stale) })
		}

		publish(t, conn, "frames.a", 0, ofFile(0))
		publish(t, conn, "frames.a", 1, ofFile(1))
		if got := take(t, s, len(want)); !slices.Equal(got, want) || int(s.Skipped()) != 2-len(want) {
			t.Errorf("after %d expired answers it got %v, and skipped %d", expired, got, s.Skipped())
		}
	}
}

func TestTheEndNamesAStreamThatWasStopped(t *testing.T) {
	for _, why := range []string{"shutdown", "removed"} {
		conn, s := subscribe(t, Also("frames.a"), UntilEnd())
		event := fmt.Sprintf(`{"event": "ended", "stream": "a", "run": "a", "stopped": %q}`, why)
		if err := conn.Publish("streamd.events.a", []byte(event)); err != nil {
			t.Fatal(err)
		}
		_, err := s.Next(t.Context())
		if !errors.Is(err, ErrEnded) || !strings.Contains(err.Error(), "a was stopped before its end: "+why) {
			t.Errorf("the end is %v", err)
		}
	}
}

func TestAReaderThatWasAwayLearnsThatItsFileHasEnded(t *testing.T) {
	conn, s := subscribe(t, UntilEnd())
	header := numbered("a", 0)
	header.Set(wire.HeaderFlow, "streamd.bodies.a.1")
	publish(t, conn, "frames.a", 0, header)
	take(t, s, 1)
	s.locked(func() {
		f := s.flows.known["streamd.bodies.a.1"]
		f.heard = time.Now().Add(-time.Minute)
		if abandoned := s.flows.beat(); abandoned != nil {
			t.Errorf("a reader that was there gave up %v", abandoned)
		}
		s.flows.reported = time.Now().Add(-maxAbsence)
		if abandoned := s.flows.beat(); abandoned != nil {
			t.Errorf("%v had no time to answer", abandoned)
		}
		f.heard = time.Now().Add(-maxSilenceAfter)
	})
	if _, err := s.Next(t.Context()); !errors.Is(err, ErrEnded) || !strings.Contains(err.Error(), "ended without it") {
		t.Errorf("the end is %v", err)
	}
}
