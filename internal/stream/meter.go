package stream

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/monitor"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
)

// The links that are timed beside the executor's.
const (
	linkWait    = "wait" // for the chain to take the frame
	linkBatch   = "batch"
	linkDetect  = "detect" // with nms
	linkPublish = "publish"
)

// meter measures an output.
type meter struct {
	waiting, underWay atomic.Int32
	bound             atomic.Pointer[plan.Plan]

	mutex sync.Mutex
	links map[string]status.Timing
	ages  status.Ages
	last  time.Time
	gap   time.Duration
}

func (m *meter) time(link string, start time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.links == nil {
		m.links = map[string]status.Timing{}
	}
	m.links[link] = status.Timing{Count: m.links[link].Count + 1, Total: m.links[link].Total + time.Since(start)}
}

func (m *meter) published(arrival time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	if m.ages.Add(max(now.Sub(arrival), 0)); !m.last.IsZero() {
		m.gap = now.Sub(m.last)
	}
	m.last = now
}

func (m *meter) flow() monitor.Flow {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return monitor.Flow{Count: m.ages.Count, Age: m.ages.Total, Last: m.last, Gap: m.gap}
}

func (o *output) status() status.Output {
	report := status.Output{
		Name: o.Label(), Subject: o.route.Subject, Published: o.sent.Load(), Dropped: map[string]int64{dropFPS: 0, dropBusy: 0}, BadReplies: o.badReplies.Load(),
		Waiting: int(o.meter.waiting.Load()), UnderWay: int(o.meter.underWay.Load()),
	}
	for reason := range obstacles { // a counter must be there before its first step
		report.Dropped[reason] = 0
	}
	maps.Copy(report.Dropped, o.drops.totals())
	if bound := o.meter.bound.Load(); bound != nil {
		report.Plan = o.Describe(bound)
	}
	o.meter.mutex.Lock()
	defer o.meter.mutex.Unlock()
	report.Links, report.Ages = maps.Clone(o.meter.links), o.meter.ages
	return report
}
