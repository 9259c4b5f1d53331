package wire

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/test/testnats"
)

const maxPayload = 1000

func start(t *testing.T, budget int) (*Store, Reader) {
	url := testnats.Start(t, &server.Options{MaxPayload: maxPayload}).ClientURL()
	conn := testnats.Connect(t, url)
	store, err := NewStore(conn, "test", budget)
	if err := errors.Join(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store, Reader{Conn: testnats.Connect(t, url), Limit: MaxBody}
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	store, reader := start(t, 1<<20)
	for _, size := range []int{1, 900, 930, maxPayload, maxPayload + 1, 2 * maxPayload, 33333} {
		want, message := make([]byte, size), nats.NewMsg("a")
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		store.Attach(message, Body{Data: want}, Published)
		got, _, err := reader.Read(t.Context(), message)
		if err := errors.Join(err, reader.Conn.PublishMsg(message)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came as %d (%v)", size, len(got), err)
		}
	}
}

func TestTheBudgetEndsTheOldestButNoRequest(t *testing.T) {
	store, reader := start(t, 6000)
	var held atomic.Int64
	keep := func(retention Retention) (*nats.Msg, func()) {
		message := nats.NewMsg("a")
		return message, store.Attach(message, Body{Data: make([]byte, 2000), Hold: func(func()) func() {
			held.Add(1)
			return func() { held.Add(-1) }
		}}, retention)
	}
	want := func(name string, message *nats.Msg, wanted error) {
		t.Helper()
		if _, _, err := reader.Read(t.Context(), message); !errors.Is(err, wanted) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	request, answered := keep(Request)
	oldest, _ := keep(Published)
	newer, _ := keep(Published)
	answer, _ := keep(Answer)
	want("the oldest", oldest, ErrExpired)
	want("a newer one", newer, nil)
	want("an answer", answer, nil)
	want("an answer again", answer, ErrExpired)
	want("a request", request, nil)
	answered()
	want("an answered request", request, ErrExpired)
	store.Close()
	if held.Load() != 0 {
		t.Errorf("%d bodies are still held", held.Load())
	}
}

func TestABadPieceIsRefusedWithItsCause(t *testing.T) {
	store, reader := start(t, 1<<20)
	message := nats.NewMsg("a")
	store.Attach(message, Body{Data: make([]byte, 5000)}, Published)
	ref, _ := parseReference(Fetched, message.Data, MaxBody)
	for request, want := range map[string]string{
		`?`: "within the body's 5000", `{"offset":-1,"length":1}`: "within", `{"offset":5000,"length":1}`: "within",
		`{"offset":-9223372036854775808,"length":1}`: "within", `{"offset":0,"length":1001}`: "at most 1000",
	} {
		reply, err := reader.Conn.RequestWithContext(t.Context(), ref.Fetch, []byte(request))
		if err != nil || !strings.Contains(reply.Header.Get(HeaderError), want) {
			t.Errorf("%s: got %v, %v", request, reply, err)
		}
	}
}

var malformed = map[string]string{
	"at most 8192":  strings.Repeat(" ", 9000),
	"malformed":     `[1]`,
	"the limit is":  `{"length":99999999999,"fetch":"a"}`,
	"valid subject": `{"length":1,"fetch":"$JS.API.STREAM.DELETE.a"}`,
	"valid place":   `{"length":1,"fetch":"_INBOX.a","path":"/a","offset":4,"generation":1}`,
}

func TestMalformedReferencesAreExplained(t *testing.T) {
	for want, text := range malformed {
		_, err := parseReference(Shared, []byte(text), MaxBody)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReference(f *testing.F) {
	f.Add(`{"length":1,"fetch":"_INBOX.b","path":"/a","offset":64,"generation":1}`)
	for _, text := range malformed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := parseReference(Shared, []byte(text), MaxBody)
		badLength := ref.Length < 1 || ref.Length > MaxBody
		badOffset := ref.Offset < shm.GenerationBytes || ref.Offset+int64(ref.Length) < 0
		if err == nil && (badLength || badOffset || strings.ContainsAny(ref.Fetch, " \r\n*>$")) {
			t.Errorf("it took %+v", ref)
		}
	})
}
