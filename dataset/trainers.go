package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/recent"
	"github.com/streamd-io/streamd/internal/status"
)

const (
	// A client may say who it is, and for how many microseconds its loop has waited since its last request.
	headerHost, headerPID, headerWaited = "Streamd-Host", "Streamd-Pid", "Streamd-Waited-Us"

	maxTrainers = maxReaders
	goneAfter   = time.Minute
	// A trainer is starved if it waits for more than this share of its time, over at least so many seconds.
	starvedShare, starvedSeconds = 0.25, 5
)

type trainerKey struct {
	host                 string
	pid, rank, worldSize int
}

type trainerTotals struct {
	samples int
	// pending is the time during which any of its requests waited, and waited is what the trainer has said.
	pending, waited time.Duration
}

type trainer struct {
	trainerTotals
	requests              recent.Stopwatch
	window                recent.Window[trainerTotals]
	epoch, batch, batches int
	measures              bool
	asked                 time.Time
}

// trainers are those who have asked for batches of late. The zero value is ready.
type trainers struct {
	mutex sync.Mutex
	known map[trainerKey]*trainer
}

// ask notes a request, and returns what to call with the samples that it has got.
func (ts *trainers) ask(now time.Time, header nats.Header, r Request, batches int) (done func(time.Time, int)) {
	host := fmt.Sprintf("%.64s", strings.ToValidUTF8(header.Get(headerHost), ""))
	pid, _ := strconv.ParseUint(header.Get(headerPID), 10, 31) // it is optional
	waited, err := strconv.ParseUint(header.Get(headerWaited), 10, 40)

	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	t := ts.find(now, trainerKey{host, int(pid), r.Rank, r.WorldSize})
	t.asked, t.measures = now, err == nil
	if t.measures {
		t.waited += time.Duration(waited) * time.Microsecond
	}
	if r.Epoch != t.epoch || r.Batch == 0 {
		t.batch = r.Batch
	}
	t.epoch, t.batches = r.Epoch, batches
	t.requests.Start(now)
	return func(now time.Time, samples int) {
		ts.mutex.Lock()
		defer ts.mutex.Unlock()
		if samples > 0 && r.Epoch == t.epoch { // a loader's workers get theirs out of order
			t.batch = min(max(t.batch, r.Batch+1), batches)
		}
		t.requests.Stop(now)
		t.samples += samples
		t.pending = t.requests.Total(now)
		t.window.Note(now, t.trainerTotals)
	}
}

// find returns a trainer that is not listed if there is no room for it.
func (ts *trainers) find(now time.Time, key trainerKey) *trainer {
	if t := ts.known[key]; t != nil && !t.isGone(now) {
		return t
	}
	if ts.known == nil {
		ts.known = map[trainerKey]*trainer{}
	}
	ts.forgetGone(now)
	t := &trainer{}
	if len(ts.known) < maxTrainers {
		ts.known[key] = t
	}
	return t
}

func (t *trainer) isGone(now time.Time) bool {
	return now.Sub(t.asked) > goneAfter && !t.requests.IsRunning()
}

func (ts *trainers) forgetGone(now time.Time) {
	maps.DeleteFunc(ts.known, func(_ trainerKey, t *trainer) bool { return t.isGone(now) })
}

func (ts *trainers) list(now time.Time) []status.Trainer {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	ts.forgetGone(now)
	all := []status.Trainer{}
	for key, t := range ts.known {
		first, last, seconds := t.window.Span(now)
		waited := last.pending - first.pending
		if t.measures {
			waited = last.waited - first.waited
		}
		waiting := min(recent.Per(waited.Seconds(), seconds), 1)
		all = append(all, status.Trainer{
			Rank: key.rank, WorldSize: key.worldSize, Host: key.host, PID: key.pid,
			Epoch: t.epoch, Batch: t.batch, Batches: t.batches, Asked: t.asked.UnixNano(),
			Rate:    recent.Per(float64(last.samples-first.samples), seconds),
			Waiting: waiting, Measured: t.measures, Starved: waiting > starvedShare && seconds >= starvedSeconds,
		})
	}
	slices.SortFunc(all, func(a, b status.Trainer) int {
		return cmp.Or(a.Rank-b.Rank, cmp.Compare(a.Host, b.Host), a.PID-b.PID, a.WorldSize-b.WorldSize)
	})
	return all
}
