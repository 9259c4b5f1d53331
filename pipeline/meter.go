package pipeline

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/monitor"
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

	spares uint64
	active time.Time // a frame was last published or spared
	gap    time.Duration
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
	m.last = time.Now()
	m.ages.Add(max(m.last.Sub(arrival), 0))
	m.note(m.last)
}

// spared notes a frame that the output was ready for, and left out as no keyframe or as still.
func (m *meter) spared() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.spares++
	m.note(time.Now())
}

func (m *meter) note(now time.Time) {
	if !m.active.IsZero() {
		m.gap = now.Sub(m.active)
	}
	m.active = now
}

func (m *meter) lastPublished() time.Time {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.last
}

func (m *meter) flow() monitor.Flow {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return monitor.Flow{Count: m.ages.Count, Spared: m.spares, Age: m.ages.Total, Last: m.active, Gap: m.gap}
}

func (o *output) status() status.Output {
	report := status.Output{
		Name: o.Label(), Subject: o.route.Subject, Published: o.sent.Load(), Dropped: map[string]int64{dropFPS: 0, dropBusy: 0}, BadReplies: o.badReplies.Load(),
		Waiting: int(o.meter.waiting.Load()), UnderWay: int(o.meter.underWay.Load()),
	}
	for reason := range obstacles { // a counter must be there before its first step
		report.Dropped[reason] = 0
	}
	if o.stream.config.KeyframesOnly {
		report.Dropped[dropKeyframes] = 0
	}
	if o.Motion != nil {
		report.Dropped[dropMotion] = 0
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
