package monitor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/words"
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
	tooSlow, tooOld breach
}

// breach is what is wrong, and why. Its zero value is none.
type breach struct {
	text string
	code diagnosis.Code
}

func intervalOf(frames, rate float64) time.Duration {
	return time.Duration(frames / rate * float64(time.Second))
}

// judgeRate allows for a frame that falls just outside the window, and asks for more to end a breach than to avoid one.
func (o *outputWatch) judgeRate(now mark, least float64) breach {
	window, slack := max(shortestWindow, intervalOf(fewestFrames, least)), 1.0
	then := o.rates.add(now, window)
	span, frames := now.at.Sub(then.at), float64(now.Count+now.Spared-then.Count-then.Spared)
	if o.tooSlow.text != "" {
		slack = 0.25
	}
	switch {
	case !o.Allows(least) || frames+slack >= least*span.Seconds():
		o.tooSlow = breach{}
	case span >= window:
		text := fmt.Sprintf("%s fps, under the %g expected", rateUnder(least, now.Rate, frames/span.Seconds()), least)
		o.tooSlow = breach{o.Named(text), blameRate(then, now)}
	}
	return o.tooSlow
}

// rateUnder writes the rate that the status shows, or the counted one if the other has recovered already.
// It is never rounded up to the limit.
func rateUnder(least, rate, counted float64) string {
	if rate >= least {
		rate = counted
	}
	if rate > 0.9*least {
		return fmt.Sprintf("%.3g", rate)
	}
	return words.Rate(rate)
}

func (o *outputWatch) judgeAge(now mark, began time.Time, most time.Duration) breach {
	due := max(leastOverdue, 2*min(now.Gap, time.Minute))
	if o.FPS != nil {
		due = max(due, intervalOf(2, *o.FPS))
	}
	then, silence := o.ages.add(now, shortestWindow), now.at.Sub(cmp.Or(now.Last, began))
	switch frames, total := time.Duration(now.Count-then.Count), now.Age-then.Age; {
	case silence > due+most:
		text := fmt.Sprintf("no frame for %s, and the next may be only %s late", words.Duration(silence), words.Limit(most))
		o.tooOld = breach{o.Named(text), blameRate(then, now)}
	case frames > 0 && total/frames > most:
		text := fmt.Sprintf("frames are %s old, over the %s expected", words.Duration(total/frames), words.Limit(most))
		o.tooOld = breach{o.Named(text), blameAge(then, now)}
	case frames > 0 || now.Spared > then.Spared:
		o.tooOld = breach{}
	}
	return o.tooOld
}
