package clock

import (
	"testing"
	"time"
)

func TestOurClockStandsInForOneThatCrawls(t *testing.T) {
	const period = 40 * time.Millisecond
	for name, c := range map[string]struct{ step, waited time.Duration }{
		"milliseconds for 90 kHz": {period / 90, period},
		"8 kHz for 90 kHz":        {period * 8 / 90, period},
		"a sound but slow link":   {period, 20 * period},
		"a burst":                 {period, 0},
	} {
		var timeline Timeline
		for n := range time.Duration(26) {
			timeline.advanceLive(n*c.step, began.Add(n*c.waited))
		}
		if timeline.Elapsed != time.Second {
			t.Errorf("%s: 25 frames took %s", name, timeline.Elapsed)
		}
	}
}
