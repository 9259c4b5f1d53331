package roster

import (
	"context"
	"testing"
	"time"
)

func TestOnlyACrowdStartsInTurnsAndMoreSlowlyOnABusyHost(t *testing.T) {
	for _, c := range []struct {
		place, cores int
		busyCores    float64
		want         time.Duration
	}{
		{49, 1, 1, 0}, {1000, 32, 32, 0},
		{50, 1, 0.5, 10 * time.Millisecond}, {1000, 4, 3, 2500 * time.Microsecond},
		{50, 1, 1, 100 * time.Millisecond}, {1000, 4, 3.5, 25 * time.Millisecond},
	} {
		var waited time.Duration
		s := newStagger()
		s.cores = c.cores
		s.pause = func(_ context.Context, length time.Duration) float64 {
			waited += length
			return c.busyCores
		}
		s.await(t.Context(), c.place)
		if waited != c.want || len(s.turn) != 0 {
			t.Errorf("%+v: it waited %s", c, waited)
		}
	}
}

func TestAStreamThatIsStoppedLeavesTheQueueOfStarts(t *testing.T) {
	s := newStagger()
	s.turn <- struct{}{}
	ctx, stop := context.WithCancel(t.Context())
	stop()
	s.await(ctx, startsAtOnce*s.cores)
	if len(s.turn) != 1 {
		t.Error("it has ended another's turn")
	}
}
