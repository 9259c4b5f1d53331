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

func TestAFewLatePacketsAreKeptUnlessAKeyframeWaits(t *testing.T) {
	for _, c := range []struct{ packets, keyframe, first int }{
		{catchUpPackets, 0, 0},
		{catchUpPackets, 7, 7},
		{catchUpPackets + 1, 0, catchUpPackets},
	} {
		b := NewBacklog(t.Context(), false)
		for n := range c.packets {
			p := av.NewPacket(nal.H264, []byte{byte(n)})
			p.Arrival = p.Arrival.Add(-2 * maxBacklogAge)
			if n == c.keyframe {
				p.Mark(av.Key)
			}
			b.Offer(p)
		}
		p, err := b.Read()
		if err != nil {
			t.Fatal(err)
		}
		if got := int(p.Data()[0]); got != c.first || p.Gap.Late != int64(c.first) {
			t.Errorf("%+v: got packet %d, after %+v", c, got, p.Gap)
		}
		p.Free()
		b.Close()
	}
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

func TestAnExcuseLastsUntilTheReaderHasCaughtUp(t *testing.T) {
	b := NewBacklog(t.Context(), false)
	defer b.Close()
	b.Excuse(time.Hour)
	for _, want := range []int{2 * catchUpPackets, 1} {
		for range 2 * catchUpPackets {
			p := av.NewPacket(nal.H264, []byte{1})
			p.Arrival = p.Arrival.Add(-2 * maxBacklogAge)
			b.Offer(p)
		}
		taken := 0
		for ; b.Len() > 0; taken++ {
			p, err := b.Read()
			if err != nil {
				t.Fatal(err)
			}
			p.Free()
		}
		if taken != want {
			t.Errorf("%d late packets were taken, want %d", taken, want)
		}
	}
}
