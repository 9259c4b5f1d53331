package dataset

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
)

func batchRequest(epoch, batch, rank int) Request {
	return Request{Order: Order{Epoch: epoch, Batch: batch, Rank: rank, WorldSize: 4096}}
}

func TestATrainersWaitIsItsOwnWordOrElseThatOfItsRequests(t *testing.T) {
	var ts trainers
	now := time.Unix(1e9, 0)
	measuring := nats.Header{headerHost: {"gpu1"}, headerPID: {"7"}, headerWaited: {"10000"}}
	for batch := 0; batch < 400; batch += 2 { // every 100 ms, each rank's requests wait for 80 ms
		first := ts.ask(now, measuring, batchRequest(3, batch/2, 0), 500)
		even := ts.ask(now, nil, batchRequest(3, batch, 1), 500)
		odd := ts.ask(now, nil, batchRequest(3, batch+1, 1), 500)
		for _, done := range []func(time.Time, int){first, odd, even} {
			done(now.Add(80*time.Millisecond), 8)
		}
		now = now.Add(100 * time.Millisecond)
	}
	near := func(got, want float64) bool { return math.Abs(got-want) < 1e-6 }
	all := ts.list(now)
	if a := all[0]; a.Host != "gpu1" || a.PID != 7 || a.Epoch != 3 || a.Batch != 200 || a.Batches != 500 ||
		!near(a.Rate, 80) || !near(a.Waiting, 0.1) || !a.Measured || a.Starved {
		t.Errorf("rank 0 is %+v", a)
	}
	if b := all[1]; b.Batch != 400 || !near(b.Rate, 160) || !near(b.Waiting, 0.8) || b.Measured || !b.Starved {
		t.Errorf("rank 1 is %+v", b)
	}
	if b := ts.list(now.Add(goneAfter / 2))[1]; b.Rate != 0 || b.Starved {
		t.Errorf("after a pause, rank 1 is %+v", b)
	}
	ts.ask(now, nil, batchRequest(4, 1, 1), 500)(now, 8)
	if b := ts.list(now)[1]; b.Epoch != 4 || b.Batch != 2 {
		t.Errorf("in its next epoch, rank 1 is %+v", b)
	}
}

func TestTrainersAreBoundedAndLeave(t *testing.T) {
	var ts trainers
	now := time.Unix(1e9, 0)
	ts.ask(now, nil, batchRequest(0, 0, 0), 1) // which still waits
	for rank := range 2 * maxTrainers {
		ts.ask(now, nil, batchRequest(0, 0, rank), 1)(now, 1)
	}
	if all, later := len(ts.list(now)), len(ts.list(now.Add(2*goneAfter))); all != maxTrainers || later != 1 {
		t.Errorf("there are %d, and later %d", all, later)
	}
}

func FuzzTrainerHeaders(f *testing.F) {
	f.Add("gpu1", "7", "100")
	f.Add(strings.Repeat("\xffé", 99), "-1", "99999999999999999999")
	f.Fuzz(func(t *testing.T, host, pid, waited string) {
		var ts trainers
		now := time.Unix(1e9, 0)
		for range 3 {
			now = now.Add(time.Second)
			ts.ask(now, nats.Header{headerHost: {host}, headerPID: {pid}, headerWaited: {waited}}, Request{}, 1)(now, 1)
		}
		got := ts.list(now)[0]
		if !utf8.ValidString(got.Host) || len(got.Host) > 256 || got.PID < 0 || got.Waiting < 0 || got.Waiting > 1 {
			t.Errorf("got %+v", got)
		}
	})
}
