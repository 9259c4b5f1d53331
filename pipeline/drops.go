package pipeline

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Why a frame was dropped.
const (
	dropFPS       = "fps"
	dropKeyframes = "keyframes_only"
	dropMotion    = "motion"
	dropDamaged   = "damaged"
	dropDecoder   = "decoder"  // it could not keep up
	dropBusy      = "busy"     // a newer frame came before work on it could start
	dropNATS      = "nats"     // the server was unreachable
	dropDetector  = "detector" // none answered
	dropReply     = "reply"    // its answer could not be used
	dropFailed    = "failed"   // it was under way when the stream failed
)

// choices are the reasons that the config asks for, which are no losses.
var choices = []string{dropFPS, dropKeyframes, dropMotion}

func isLoss(reason string) bool { return !slices.Contains(choices, reason) }

var obstacles = map[string]string{
	dropDamaged: "they are damaged, or wait for a keyframe", dropDecoder: "the decoder cannot keep up", dropNATS: "NATS is unreachable",
	dropDetector: "no detector answers", dropReply: "the detector's replies cannot be used", dropFailed: "the pipeline fails on them; see the log",
}

const (
	dropSummaryInterval = 10 * time.Second
	blockageGrace       = 3 * time.Second
)

// dropCounter counts an output's dropped frames by reason, and now and then logs the totals.
type dropCounter struct {
	log *slog.Logger

	mutex  sync.Mutex
	counts map[string]int64
	logged time.Time
	// obstacle is the last reason for which a frame was lost or held back, while none has got through since blocked.
	obstacle string
	blocked  time.Time
}

// block notes why a frame did not get through, or with no reason that one did.
func (d *dropCounter) block(reason string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case reason == dropBusy: // frames give way only because of what holds others up
	case !isLoss(reason) && d.obstacle != dropDamaged && d.obstacle != dropDecoder:
	case !isLoss(reason) || reason == "":
		d.obstacle = ""
	case d.obstacle == "":
		d.obstacle, d.blocked = reason, time.Now()
	default:
		d.obstacle = reason
	}
}

// isHeldUp reports whether the last frame that the output took has not got through.
func (d *dropCounter) isHeldUp() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.obstacle != "" && d.obstacle != dropDamaged && d.obstacle != dropDecoder
}

// blockage says why no frame gets through, once that has lasted.
func (d *dropCounter) blockage() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.obstacle == "" || time.Since(d.blocked) < blockageGrace {
		return ""
	}
	return "no frame gets through: " + obstacles[d.obstacle]
}

func (d *dropCounter) add(reason string) { d.count(reason, 1, isLoss(reason)) }

func (d *dropCounter) count(reason string, frames int64, isNews bool) {
	d.block(reason)
	d.mutex.Lock()
	if d.counts == nil {
		d.counts = map[string]int64{}
	}
	d.counts[reason] += frames
	due := isNews && time.Since(d.logged) >= dropSummaryInterval
	if due {
		d.logged = time.Now()
	}
	d.mutex.Unlock()
	if due {
		d.log.Warn("frames are being dropped", dropAttr(d.totals()))
	}
}

func (d *dropCounter) totals() map[string]int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	totals := map[string]int64{}
	maps.Copy(totals, d.counts)
	return totals
}

func dropAttr(totals map[string]int64) slog.Attr {
	var counts []slog.Attr
	for _, reason := range slices.Sorted(maps.Keys(totals)) {
		counts = append(counts, slog.Int64(reason, totals[reason]))
	}
	return slog.GroupAttrs("dropped", counts...)
}
