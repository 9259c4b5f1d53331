package ingest

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASilenceIsJudgedByHowPacketsHaveCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pulse := &Pulse{}
		w := &watchdog{options: &Options{Pulse: pulse, Clock: systemClock{}}, cancel: func(error) {}}
		want := func(what string, wait time.Duration, silent bool) {
			t.Helper()
			w.guard(func() { time.Sleep(wait) })
			if waited, isSilent := pulse.Silence(time.Now()); waited != wait || isSilent != silent {
				t.Errorf("%s: after %s, it has waited %s, and silent is %t", what, wait, waited, isSilent)
			}
			w.sawPacket()
		}
		pulse.connect(10 * time.Second)
		want("no first packet", 20*time.Second, true)
		time.Sleep(time.Minute)
		want("the consumer's own time does not count", time.Second, false)
		want("a camera that falls silent", 6*time.Second, true)
		want("one that is known to be slow", 8*time.Second, false)
		pulse.connect(10 * time.Second)
		want("a new connection", 6*time.Second, true)
		pulse.connect(time.Minute)
		want("one that the config allows to be slow", 25*time.Second, false)
	})
}
