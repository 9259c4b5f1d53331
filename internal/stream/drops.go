package stream

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Why a frame was dropped.
const (
	dropFPS      = "fps"
	dropDamaged  = "damaged"
	dropDecoder  = "decoder"  // it could not keep up
	dropBusy     = "busy"     // a newer frame came before work on it could start
	dropNATS     = "nats"     // the server was unreachable
	dropDetector = "detector" // none answered
	dropReply    = "reply"    // its answer could not be used
	dropFailed   = "failed"   // it was under way when the stream failed
)

var dropCauses = map[string]string{
	dropFPS: "it is not due", dropDamaged: "it is damaged", dropDecoder: "the decoder cannot keep up", dropBusy: "a newer one comes first",
	dropNATS: "NATS is unreachable", dropDetector: "no detector answers", dropReply: "the detector's reply cannot be used",
	dropFailed: "the pipeline fails on it; see the log",
}

const dropSummaryInterval = 10 * time.Second

// dropCounter counts an output's dropped frames by reason, and now and then logs the totals.
type dropCounter struct {
	log *slog.Logger

	mutex  sync.Mutex
	counts map[string]int64
	logged time.Time
}

func (d *dropCounter) add(reason string) { d.count(reason, 1, reason != dropFPS) }

func (d *dropCounter) count(reason string, frames int64, isNews bool) {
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
