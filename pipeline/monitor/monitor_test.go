package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
)

const tick = 500 * time.Millisecond

// rig plays frames to a monitor on a clock of its own, and writes down when each breach begins (+) and ends (-).
type rig struct {
	*Monitor
	played time.Duration
	flow   meter.Flow
	log    []string
}

func newRig(t *testing.T, keys string) *rig {
	cfg, err := config.Parse("c.yaml", []byte("streams: {s: {source: a.mp4, "+keys+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return &rig{Monitor: New(&cfg.Streams[0])}
}

// play publishes a frame in each interval, or none if that is 0.
func (r *rig) play(length, interval, age time.Duration, picture func() *Glance) {
	for end := r.played + length; r.played < end; r.played += time.Millisecond {
		now := time.Unix(1, 0).Add(r.played)
		if interval > 0 && r.played%interval == 0 {
			if !r.flow.Last.IsZero() {
				r.flow.Gap = now.Sub(r.flow.Last)
			}
			r.flow.Count++
			r.flow.Age += age
			r.flow.Last = now
			if picture != nil {
				r.See(picture(), now)
			}
		}
		if r.played%tick == 0 {
			for _, verdict := range r.Judge(now, []meter.Flow{r.flow}) {
				sign := map[bool]string{true: "+", false: "-"}[verdict.Breach != ""]
				r.log = append(r.log, fmt.Sprint(sign, verdict.Key, " ", r.played))
			}
		}
	}
}

func (r *rig) want(t *testing.T, log string) {
	t.Helper()
	if got := strings.Join(r.log, ", "); got != log {
		t.Errorf("got %q, want %q", got, log)
	}
}

func TestARateThatIsJustMetIsNoBreach(t *testing.T) {
	for _, interval := range []time.Duration{40, 143, 333, 1000, 7001, 60000} {
		rate := float64(time.Second) / float64(interval*time.Millisecond)
		r := newRig(t, fmt.Sprintf("fps: %v, expect: {min_fps: %[1]v, max_age: 50ms}", rate))
		r.play(20*time.Minute, interval*time.Millisecond, 40*time.Millisecond, nil)
		r.want(t, "")
	}
}

func TestALowRateIsOneBreach(t *testing.T) {
	r := newRig(t, "expect: {min_fps: 8}")
	r.play(10*time.Second, 100*time.Millisecond, 0, nil)
	r.play(20*time.Second, 200*time.Millisecond, 0, nil)
	r.play(10*time.Second, 100*time.Millisecond, 0, nil)
	r.want(t, "+min_fps 12.5s, -min_fps 33s")
}

func TestFramesAreTooOldIfLateOrMissing(t *testing.T) {
	r := newRig(t, "expect: {max_age: 500ms}")
	r.play(10*time.Second, 100*time.Millisecond, 100*time.Millisecond, nil)
	r.play(10*time.Second, 100*time.Millisecond, 900*time.Millisecond, nil)
	r.play(10*time.Second, 100*time.Millisecond, 100*time.Millisecond, nil)
	r.play(10*time.Second, 0, 0, nil)
	r.play(10*time.Second, 100*time.Millisecond, 100*time.Millisecond, nil)
	r.want(t, "+max_age 12.5s, -max_age 22.5s, +max_age 31.5s, -max_age 40s")
}

func TestAClockAndNoiseHideNeitherAFrozenNorABlackPicture(t *testing.T) {
	r, frame := newRig(t, "expect: {max_frozen: 5s, max_black: 10s}"), 0
	scene := func(level float32, changing int) func() *Glance {
		return func() *Glance {
			frame++
			g := &Glance{}
			for cell := range g {
				g[cell] = level + float32(frame%2)/255
				if cell < changing {
					g[cell] = float32(frame % 2)
				}
			}
			return g
		}
	}
	const clock, person = 4, 12
	r.play(20*time.Second, tick, 0, scene(0.5, person))
	r.play(20*time.Second, tick, 0, scene(0.4, clock))
	r.play(20*time.Second, tick, 0, scene(0.02, clock))
	r.play(20*time.Second, tick, 0, scene(0.2, person))
	r.want(t, "+max_frozen 25.5s, -max_frozen 40s, +max_black 50.5s, -max_black 1m0s")
}

func TestAnOutageNeitherCountsAsBlackNorEndsIt(t *testing.T) {
	r := newRig(t, "expect: {max_black: 10s}")
	for range 4 {
		r.Resume(time.Unix(1, 0).Add(r.played))
		r.play(4500*time.Millisecond, tick, 0, func() *Glance { return &Glance{} })
		r.play(55500*time.Millisecond, 0, 0, nil)
	}
	r.want(t, "+max_black 2m2.5s")
}

func TestABreachEndsWithItsKey(t *testing.T) {
	r := newRig(t, "expect: {min_fps: 8}")
	r.play(10*time.Second, 0, 0, nil)
	r.Expect(settings.Expect{})
	r.play(10*time.Second, 0, 0, nil)
	r.want(t, "+min_fps 5s, -min_fps 10s")
	if r.Verdicts() != nil {
		t.Errorf("got %v", r.Verdicts())
	}
}

func TestSparedFramesAreAsGoodAsPublished(t *testing.T) {
	r := newRig(t, "motion: true, expect: {min_fps: 4, max_age: 50ms}")
	r.play(tick, tick, time.Millisecond, nil)
	for range 300 {
		r.flow.Spared, r.flow.Last = r.flow.Spared+1, time.Unix(1, 0).Add(r.played)
		r.play(100*time.Millisecond, 0, 0, nil)
	}
	r.want(t, "")
	r.play(5*time.Second, 0, 0, nil)
	r.want(t, "+max_age 31.5s, +min_fps 34s")
}
