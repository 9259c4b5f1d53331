package roster

import (
	"testing"
	"time"
)

func TestOnlyACrowdStartsInTurns(t *testing.T) {
	for _, c := range []struct {
		place, cores int
		want         time.Duration
	}{{0, 1, 0}, {50, 1, 0}, {1000, 1, 9500 * time.Millisecond}, {1000, 4, 2 * time.Second}, {1000, 32, 0}} {
		if got := startDelay(c.place, c.cores); got != c.want {
			t.Errorf("stream %d on %d cores starts after %s, want %s", c.place, c.cores, got, c.want)
		}
	}
}
