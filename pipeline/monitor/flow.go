package monitor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
)

const (
	// A rate is taken over this long, or over as long as this many frames should take.
	shortestWindow, fewestFrames = 5 * time.Second, 5
	marksAWindow                 = 10
	// leastOverdue is the jitter that any source is allowed between two frames.
	leastOverdue = time.Second
)

type mark struct {
	meter.Flow
	at time.Time
}

// trail keeps a few marks that span a window.
type trail []mark

// add returns the mark from a window ago, or the first.
func (t *trail) add(now mark, window time.Duration) mark {
	if len(*t) == 0 || now.at.Sub((*t)[len(*t)-1].at) >= window/marksAWindow {
		*t = append(*t, now)
	}
	for len(*t) > 1 && now.at.Sub((*t)[1].at) >= window {
		*t = (*t)[1:]
	}
	return (*t)[0]
}

// outputWatch judges one output. Each of its methods returns what is wrong, if anything.
type outputWatch struct {
	settings.Output
	rates, ages     trail
	tooSlow, tooOld string
}

func intervalOf(frames, rate float64) time.Duration {
	return time.Duration(frames / rate * float64(time.Second))
}

// judgeRate allows for a frame that falls just outside the window, and asks for more to end a breach than to avoid one.
func (o *outputWatch) judgeRate(now mark, least float64) string {
	window, slack := max(shortestWindow, intervalOf(fewestFrames, least)), 1.0
	then := o.rates.add(now, window)
	span, frames := now.at.Sub(then.at), float64(now.Count+now.Spared-then.Count-then.Spared)
	if o.tooSlow != "" {
		slack = 0.25
	}
	switch {
	case !o.Allows(least) || frames+slack >= least*span.Seconds():
		o.tooSlow = ""
	case span >= window:
		o.tooSlow = o.Named(fmt.Sprintf("%.3g frames/s, under the %g expected", frames/span.Seconds(), least))
	}
	return o.tooSlow
}

func (o *outputWatch) judgeAge(now mark, began time.Time, most time.Duration) string {
	due := max(leastOverdue, 2*min(now.Gap, time.Minute))
	if o.FPS != nil {
		due = max(due, intervalOf(2, *o.FPS))
	}
	then, silence := o.ages.add(now, shortestWindow), now.at.Sub(cmp.Or(now.Last, began))
	switch frames, total := time.Duration(now.Count-then.Count), now.Age-then.Age; {
	case silence > due+most:
		o.tooOld = o.Named(fmt.Sprintf("no frame for %s, and the next may be only %s late", silence.Round(time.Second), most))
	case frames > 0 && total/frames > most:
		age := (total / frames).Round(100 * time.Microsecond)
		o.tooOld = o.Named(fmt.Sprintf("frames are %s old, over the %s expected", age, most))
	case frames > 0 || now.Spared > then.Spared:
		o.tooOld = ""
	}
	return o.tooOld
}
