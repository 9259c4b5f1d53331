package ingest

import (
	"time"

	"github.com/streamd-io/streamd/ingest/demux"
)

// allowForPolling keeps the wait between two snapshots from counting as a stall.
func (p *playback) allowForPolling() {
	period := time.Duration(p.track.Period())
	if p.watchdog == nil || p.track.Carrier != demux.JPEGCarrier || period < p.watchdog.options.StallTimeout/2 {
		return
	}
	patient := *p.watchdog.options
	patient.StallTimeout += period
	patient.StartTimeout += period
	p.watchdog.options = &patient
}
