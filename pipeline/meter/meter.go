// Package meter counts and times what becomes of an output's frames. It is not for other programs.
package meter

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/cadence"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/stages"
)

const summaryInterval = 10 * time.Second

// Meter measures one output. Any goroutine may use it.
type Meter struct {
	log       *slog.Logger
	summaries rate.Sometimes

	mutex                sync.Mutex
	flow                 Flow
	dropped              map[string]int64
	badReplies           int64
	links                map[string]status.Timing
	ages                 status.Ages
	began, lastPublished int64
	zones                zoneCounts
	leftOut              stages.LeftOut
	// obstacle is the last reason for which a frame was lost or held back, while none has got through since blocked.
	obstacle       Reason
	blocked        time.Time
	overrun        time.Time // when a frame last gave way as Busy
	explanations   map[Reason]Explanation
	modelError     string
	modelErrorTime int64
	// messages are those published, and activity has the spared frames too.
	messages, activity cadence.Cadence
	isInterrupted      bool // since the last message
}

// Flow is what an output has published and lost so far.
type Flow struct {
	Count uint64
	Age   time.Duration // of them all, from arrival to publication
	Lost  int64
	// Spared counts the frames that keyframes_only, motion or clip left out while nothing was in their way.
	// They are as good as published.
	Spared uint64
	Last   time.Time     // of either kind
	Gap    time.Duration // between the last two
	Rate   float64       // of both kinds, of late
	Due    time.Duration // between two frames, by the output's fps

	LostIn [Culprits]int64
	Spent  [Culprits]time.Duration
	IsFile bool // so its frames wait where a camera's would be lost. The stream sets it
}

// New returns a meter that now and then logs its losses.
func New(log *slog.Logger) *Meter {
	m := &Meter{log: log, dropped: map[string]int64{}, links: map[string]status.Timing{}}
	m.began, m.explanations = time.Now().UnixNano(), map[Reason]Explanation{}
	m.zones.events = map[zoneEvent]int64{}
	m.summaries.Interval = summaryInterval
	return m
}

// Publish counts a frame that has got through, and returns how many did before it.
func (m *Meter) Publish(arrival time.Time) uint64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	if (m.isInterrupted || m.obstacle != "") && m.messages.IsOverdue(now) {
		m.messages.Restart()
	}
	m.obstacle, m.isInterrupted, m.lastPublished = "", false, now.UnixNano()
	age := max(now.Sub(arrival), 0)
	m.ages.Add(age)
	m.messages.Add(now, age)
	m.flow.Count, m.flow.Age = m.ages.Count, m.ages.Total
	m.noteActivity(now)
	return m.flow.Count - 1
}

func (m *Meter) noteActivity(now time.Time) {
	if !m.flow.Last.IsZero() {
		m.flow.Gap = now.Sub(m.flow.Last)
	}
	m.flow.Last = now
	m.activity.Add(now, 0)
}

// Drop counts frames that were not published.
func (m *Meter) Drop(reason Reason, frames int64) {
	m.DropQuietly(reason, frames)
	if reason.isLoss() {
		m.summaries.Do(func() { m.log.Warn("frames are being dropped", Attr(m.Counts().Dropped)) })
	}
}

// DropQuietly is Drop for a loss that is to be expected.
func (m *Meter) DropQuietly(reason Reason, frames int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.dropped[string(reason)] += frames
	switch {
	case reason.isLoss():
		m.flow.Lost += frames
		if part, isKnown := lostIn[reason]; isKnown {
			m.flow.LostIn[part] += frames
		}
		m.block(reason)
	case m.obstacle.isInOutput():
	case reason == Keyframes || reason == Motion || reason == Clip:
		m.spare()
	default:
		m.obstacle = ""
	}
}

func (m *Meter) spare() {
	m.obstacle = ""
	m.flow.Spared++
	m.noteActivity(time.Now())
}

// Rest notes a frame that is held back in a still scene. It shows a sound stream now, and is counted later.
func (m *Meter) Rest() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.obstacle.isInOutput() {
		m.spare()
	}
}

// DropRested counts such a frame, which was never decoded.
func (m *Meter) DropRested(reason Reason) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.dropped[string(reason)]++
}

// BadReply counts an answer of a model that could not be used.
func (m *Meter) BadReply() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.badReplies++
}

// Flow returns the totals so far.
func (m *Meter) Flow() Flow {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	flow := m.flow
	flow.Rate, _ = m.activity.Recent(time.Now())
	return flow
}

// Counts returns what has become of the frames, with only the reasons that have occurred.
func (m *Meter) Counts() status.Counts {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return status.Counts{Published: m.flow.Count, Dropped: maps.Clone(m.dropped), BadReplies: m.badReplies}
}

// AddCounts puts its counts into a report. A counter must be there before its first step, so that gets every loss,
// and the other reasons that are given.
func (m *Meter) AddCounts(report *status.Output, reasons ...Reason) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	report.Published, report.BadReplies, report.CountedSince = m.flow.Count, m.badReplies, m.began
	report.Dropped, report.Links, report.Ages = map[string]int64{string(Busy): 0}, maps.Clone(m.links), m.ages
	for _, reason := range slices.AppendSeq(reasons, maps.Keys(obstacles)) {
		report.Dropped[string(reason)] = 0
	}
	maps.Copy(report.Dropped, m.dropped)
}

// Attr returns counts of dropped frames as a part of a log line.
func Attr(dropped map[string]int64) slog.Attr {
	var counts []slog.Attr
	for _, reason := range slices.Sorted(maps.Keys(dropped)) {
		counts = append(counts, slog.Int64(reason, dropped[reason]))
	}
	return slog.GroupAttrs("dropped", counts...)
}
