package dataset

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// large makes 20 batches of 300,000 bytes, three of which fit its budget.
const large = "prefetch_mib: 1, workers: 3, batch_size: 2, shuffle: true, pipeline: [resize: {width: 250, height: 200}]"

func (l *Loader) usage() (used, live, readers int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.used, l.live, len(l.readers)
}

func TestReadersOfAnyKindShareTheBudgetAndAllGetTheirBatches(t *testing.T) {
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 40, 10), "v/a.mp4")
	l, alone := f.open(large), f.open(large)
	var running sync.WaitGroup
	for n := range 12 {
		random := rand.New(rand.NewPCG(6, uint64(n/2))) // pairs ask for the same
		r := Request{Order: Order{Rank: n / 2 % 2, WorldSize: 2, BatchSize: 1 + random.IntN(6)}, Every: random.IntN(3)}
		want := bodies(t, alone, r.Order)
		running.Go(func() {
			for ; r.Batch < len(want); r.Batch += max(r.Every, 1) {
				hasty, cancel := context.WithCancel(t.Context())
				cancel()
				if _, release, err := l.Get(hasty, r); err == nil {
					release()
				} else if !errors.Is(err, ErrPending) {
					t.Error(err)
				}
				if got, err := get(t, l, r); !bytes.Equal(got, want[r.Batch]) {
					t.Errorf("%+v differs: %v", r, err)
				}
				if used, _, _ := l.usage(); used > 1<<20 {
					t.Errorf("%d bytes are in use", used)
				}
			}
		})
	}
	running.Wait()
}

func TestBatchesAreMadeAheadIntoTheNextEpochUntilTheReaderStops(t *testing.T) {
	l := newFolder(t).add(testmedia.Clip(t, "a.mp4", 40, 10), "v/a.mp4").open(large)
	_, err := get(t, l, Request{Order: Order{Batch: 19, WorldSize: 1, BatchSize: 2}, Every: 2})
	must(t, err)
	next := Request{Order: Order{Epoch: 1, Batch: 1, WorldSize: 1, BatchSize: 2}, Every: 2}
	testnats.Eventually(t, "three are ready", func() bool {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		queue := l.readers[0].queue
		areDone := len(queue) == 3 && queue[0].isDone && queue[1].isDone && queue[2].isDone
		return areDone && queue[0].order == next.Order && queue[2].order.Batch == 5
	})
	l.Stop(next)
	if used, live, readers := l.usage(); used+live+readers > 0 {
		t.Errorf("%d bytes, %d batches and %d readers are left", used, live, readers)
	}
}

type served struct {
	*Loader
	t      *testing.T
	conn   *nats.Conn
	rings  wire.Rings
	shared string
}

func serve(t *testing.T, d *Dataset, shared string) *served {
	url := testnats.Start(t, &server.Options{}).ClientURL()
	s := &served{t: t, conn: testnats.Connect(t, url), shared: shared}
	settings := sink.DefaultSharedMemory()
	settings.Folder = shared
	s.Loader = d.NewLoader(&settings)
	t.Cleanup(s.Close)
	publisher, err := sink.Connect(url, "p", 1<<20)
	must(t, err)
	t.Cleanup(publisher.Close)
	conn, store := publisher.Wire()
	service, err := newService(conn, store, "p", d.Config)
	must(t, errors.Join(err, conn.Flush()))
	if state := s.info("")["state"]; state != "indexing" {
		t.Errorf("before it is served it is %s", state)
	}
	must(t, errors.Join(service.serve(s.Loader), conn.Flush()))
	t.Cleanup(s.rings.Close)
	return s
}

func (s *served) ask(subject, request string) *nats.Msg {
	reply, err := s.conn.Request(subject, []byte(request), time.Minute)
	must(s.t, err)
	return reply
}

func (s *served) info(request string) (info map[string]any) {
	must(s.t, json.Unmarshal(s.ask("p.datasets.d.info", request).Data, &info))
	return info
}

// read holds a reply's body, and tells the daemon that it has it.
func (s *served) read(reply *nats.Msg) (body []byte, release func()) {
	body, release, err := wire.Reader{Conn: s.conn, Limit: wire.MaxBody, Rings: &s.rings}.Read(s.t.Context(), reply)
	must(s.t, errors.Join(err, wire.Refusal(reply)))
	if ref := (wire.Reference{}); json.Unmarshal(reply.Data, &ref) == nil {
		must(s.t, s.conn.Publish(ref.Fetch, nil))
	}
	return body, release
}

func TestHeldBatchesNeverChangeAndFilesStayFew(t *testing.T) {
	alone := newFolder(t).add(testmedia.Clip(t, "a.mp4", 40, 10), "v/a.mp4").open(large)
	want := bodies(t, alone, Order{Epoch: 3, Seed: 5, WorldSize: 1, BatchSize: 2})
	for shared, kind := range map[string]string{t.TempDir(): wire.Shared, "/no/room/here": ""} {
		s, subject := serve(t, alone.Dataset, shared), "p.datasets.d"
		var held [][]byte
		for n := range want {
			reply := s.ask(subject, fmt.Sprintf(`{"epoch": 3, "batch": %d, "seed": 5, "fingerprint": %q}`, n, alone.Parts.Sum()))
			body, release := s.read(reply)
			defer release()
			held = append(held, body)
			subject = reply.Header.Get(headerNext)
			rings, _ := filepath.Glob(shared + "/*")
			if len(rings) > 3+heldByReader+1 || reply.Header.Get(wire.HeaderBody) != kind {
				t.Fatalf("batch %d came by %q, with %d files", n, reply.Header.Get(wire.HeaderBody), len(rings))
			}
		}
		for n := range want {
			if !bytes.Equal(held[n], want[n]) {
				t.Errorf("batch %d has changed", n)
			}
		}
		must(t, s.conn.Publish(subject+".stop", []byte(`{"epoch": 4, "seed": 5}`)))
		testnats.Eventually(t, "the memory is given back", func() bool {
			rings, _ := filepath.Glob(shared + "/*")
			_, live, _ := s.usage()
			return len(rings)+live == 0
		})
	}
}

var badRequests = map[string]string{
	`{"fingerprint": "0123"}`:      "fingerprint: this daemon's dataset has the fingerprint",
	`{"batch": 20}`:                "request: rank 0 has 20 batches",
	`{"batch": -1}`:                "request: rank 0 has 20 batches",
	`{"rank": 2, "world_size": 2}`: "request: rank must be from 0 to 1",
	`{"world_size": 0}`:            "request: world_size must be",
	`{"seed": -1}`:                 "request: epoch and seed",
	`{"batch_size": 4097}`:         "request: batch_size must be",
	`{"every": -1}`:                "request: every must be",
	`{"worldsize": 2}`:             `request: a request is JSON such as`,
	`{"epoch": 1.5}`:               `request: a request is JSON such as`,
	strings.Repeat(" ", 300000):    "request: a request has at most",
	`{"wait_ms": 0, "epoch": 77}`:  "pending: ",
}

func TestRequestsAreDescribedOrRefusedWithTheCause(t *testing.T) {
	d, err := newFolder(t).add(testmedia.Clip(t, "a.mp4", 20, 10), "v/dog/a.mp4", "v/cat/a.mp4").try(large)
	must(t, err)
	s := serve(t, d, t.TempDir())
	info := s.info(`{"rank": 2, "world_size": 3, "batch_size": 5}`)
	got := fmt.Sprint(info["state"], info["classes"], info["samples"], info["batches"], info["fingerprint"])
	if got != "ready[cat dog] 40 3"+d.Parts.Sum() {
		t.Error(got)
	}
	for request, want := range badRequests {
		reply := s.ask("p.datasets.d", request)
		if got := fmt.Sprint(reply.Header.Get(headerCode), ": ", wire.Refusal(reply)); !strings.HasPrefix(got, want) {
			t.Errorf("%.40s: got %s", request, got)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for request := range badRequests {
		f.Add(request)
	}
	d := &Dataset{Config: &Config{}, items: []item{{starts: 50, end: 50}}, room: []shape{{rows: 1}}}
	d.BatchSize, d.Shuffle, d.Remainder = 3, true, "pad"
	f.Fuzz(func(t *testing.T, text string) {
		r, err := (&service{config: d.Config}).parse([]byte(text))
		if err == nil && d.Check(r.Order) == nil && r.Batch >= 0 && r.Batch < d.Batches(r.Order) {
			if picks := d.picks(r.Order); len(picks) == 0 || picks[0].sample >= 50 {
				t.Fatal(picks)
			}
		}
	})
}
