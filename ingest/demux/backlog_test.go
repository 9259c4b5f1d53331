package demux

import (
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

func TestTheBacklogIsBoundedInNumberAndAge(t *testing.T) {
	b := NewBacklog(t.Context(), false)
	defer b.Close()
	offer := func(age time.Duration) {
		p := av.NewPacket(nal.MJPEG, []byte{1})
		p.Arrival = p.Arrival.Add(-age)
		b.Offer(p)
	}
	want := func(late int64) {
		t.Helper()
		p, err := b.Read()
		if err != nil {
			t.Fatal(err)
		}
		p.Free()
		if p.Gap != (av.Gap{Broken: true, Late: late}) {
			t.Errorf("got %+v, want %d late", p.Gap, late)
		}
	}
	for range MaxBacklogPackets + 7 {
		offer(2 * maxBacklogAge)
	}
	want(MaxBacklogPackets - 1)
	offer(0)
	want(7)
}

func TestAFileThatIsBroadcastAgainIsNoRepeat(t *testing.T) {
	var r RepeatFilter
	play := func(interval time.Duration) (skipped int) {
		r.Reconnect()
		for n := range 1000 {
			p := av.NewPacket(nal.MJPEG, []byte{1})
			p.SetPts(int64(n))
			p.Arrival = time.Unix(0, 0).Add(time.Duration(n) * interval)
			if r.IsRepeat(p) {
				skipped++
			}
			p.Free()
		}
		return skipped
	}
	first, stale, again := play(time.Second), play(time.Millisecond), play(time.Second)
	if first != 0 || stale != 1000 || again != 3 {
		t.Errorf("%d, %d and %d packets were skipped", first, stale, again)
	}
}
