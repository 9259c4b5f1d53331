package cadence

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

var start = time.Unix(1000, 0)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

func TestEveryRateIsRightAtEveryMomentAndFallsToZero(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []float64{0.001, 0.03, 0.1, 0.5, 1, 2, 5, 25, 1000} {
		for _, isDue := range []bool{false, true} {
			c, interval, last := &Cadence{}, 1/rate, 0.0
			if isDue {
				c.Due = at(interval).Sub(start)
			}
			for n := range max(int(20*rate), 8) {
				last = float64(n)*interval + random.Float64()*min(0.02, interval/2)
				c.Add(at(last), 30*time.Millisecond)
				for _, later := range []float64{0, interval / 2, interval} {
					got, age := c.Recent(at(last + later))
					isKnown := last >= 1.2 || isDue && rate <= 2
					if isKnown && (math.Abs(got/rate-1) > 0.03 || age != 30*time.Millisecond) {
						t.Fatalf("%g a second, %g s after message %d: got %g and %s", rate, later, n, got, age)
					}
				}
			}
			if got, _ := c.Recent(at(last + max(3.1, 2.6*interval))); got != 0 || len(c.marks) > 64 {
				t.Errorf("%g a second is %g once it has stopped, with %d marks", rate, got, len(c.marks))
			}
		}
	}
}

func TestARateIsFollowedThroughChangesAndBursts(t *testing.T) {
	c, now := &Cadence{}, 0.0
	play := func(seconds float64, gaps ...float64) {
		for end := now + seconds; now < end; {
			for _, gap := range gaps {
				now += gap
				c.Add(at(now), 0)
			}
		}
	}
	want := func(what string, rate float64) {
		t.Helper()
		if got, _ := c.Recent(at(now)); math.Abs(got/rate-1) > 0.05 {
			t.Errorf("%s: got %g, want %g", what, got, rate)
		}
	}
	play(0.01, 0.001)
	play(2, 0.2)
	want("after a burst at the start", 5)
	play(7, 0.04)
	want("faster", 25)
	play(7, 0.4, 0.6)
	want("uneven", 2)
	play(40, 9.99, 0.01)
	want("in pairs", 0.2)
	now += 300
	c.Restart()
	play(25, 10)
	want("after an outage", 0.1)
}

func TestMessagesThatWereHeldUpAtTheStartMakeNoSpike(t *testing.T) {
	for _, rate := range []float64{1, 2, 5, 25} {
		for _, held := range []float64{0.5, 1.1, 1.5, 2.3} {
			c := &Cadence{}
			for n := range int(8 * rate) {
				now := at(max(float64(n)/rate, held))
				c.Add(now, 0)
				if got, _ := c.Recent(now); got > 1.35*rate || float64(n) > 6*rate && got < 0.95*rate {
					t.Errorf("%g a second, held for %g s: message %d gives %g", rate, held, n, got)
				}
			}
		}
	}
}

func TestAFileThatIsNotPacedComesFasterThanItsFPS(t *testing.T) {
	for _, due := range []time.Duration{time.Second, 10 * time.Second, time.Minute} {
		c := &Cadence{Due: due}
		for n := range 400 {
			now := at(float64(n) / 20)
			c.Add(now, 0)
			if got, _ := c.Recent(now); n > 30 && math.Abs(got-20) > 0.1 {
				t.Fatalf("with one due in %s, message %d gives %g", due, n, got)
			}
		}
	}
}
