package clock

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

func TestATimeLapseIsPaced(t *testing.T) {
	var p Pacer
	p.Pass(15*time.Second, &av.Track{FrameRate: 1.0 / 15})
	if p.due.Sub(time.Time{}) != 15*time.Second {
		t.Errorf("the second frame is due at %v", p.due)
	}
}

func TestASkippedSegmentIsNotSleptThrough(t *testing.T) {
	var p Pacer
	for _, elapsed := range []time.Duration{100, 200, 2300, 2400} {
		p.Pass(elapsed*time.Millisecond, &av.Track{Live: true})
	}
	if due := p.due.Sub(time.Time{}); due != 300*time.Millisecond {
		t.Errorf("the last frame is due after %s", due)
	}
}

func TestALateSegmentIsNotPlayedInABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		var last time.Time
		start := time.Now()
		for n := range 5000 {
			if n == 50 {
				time.Sleep(900 * time.Millisecond)
			}
			p.Pass(time.Duration(n)*40*time.Millisecond, &av.Track{Live: true, Playlist: true})
			p.Wait(t.Context(), true)
			if time.Since(last) < 20*time.Millisecond {
				t.Fatalf("frame %d came %s after the one before", n, time.Since(last))
			}
			last = time.Now()
		}
		if time.Since(start) > 5000*40*time.Millisecond {
			t.Error("the lag was not worked off")
		}
	})
}
