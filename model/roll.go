package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/status"
)

// roll is what a pool knows of who serves its subject. It is under the pool's mutex.
type roll struct {
	heard map[string]time.Time // when each worker last asked for work, by its subject
	// hasAnswered is set once any request has been, and plainAnswer is when the queue group last did.
	hasAnswered bool
	plainAnswer time.Time
	// group is how the last request to the queue group has ended.
	group outcome
}

type outcome int

const (
	untried outcome = iota
	answered
	unanswered
	nobodyListens
)

func (r *roll) hear(worker string, now time.Time) {
	if _, isKnown := r.heard[worker]; isKnown || len(r.heard) < maxWorkers {
		r.heard[worker] = now
	}
}

func (r *roll) note(to *worker, end outcome) {
	r.hasAnswered = r.hasAnswered || end == answered
	switch {
	case to == nil && end == answered:
		r.group, r.plainAnswer = end, time.Now()
	case to == nil:
		r.group = end
	case end == nobodyListens:
		delete(r.heard, to.subject)
	}
}

// memory is how long a silent worker still counts. It may be at work for another daemon.
func (c *caller) memory() time.Duration { return 2*rollInterval + c.timeout }

func (c *caller) callRoll(unused <-chan struct{}) {
	for ticks := time.Tick(rollInterval); ; {
		select {
		case <-unused:
			return
		case <-ticks:
		}
		c.mutex.Lock()
		maps.DeleteFunc(c.roll.heard, func(subject string, at time.Time) bool {
			return time.Since(at) > c.memory() && !c.isBusy(subject)
		})
		c.mutex.Unlock()
		c.call()
	}
}

func (p *pool) isBusy(subject string) bool {
	w := p.workers[subject]
	return w != nil && w.underWay > 0
}

func (c *caller) Workers() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.hasPlain {
		return 0
	}
	return len(c.roll.heard)
}

// Describe names a worker by a digest, since whoever knows its subject can send it work.
func (c *caller) Describe(report *status.Model) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	r := &c.roll
	for subject := range r.heard {
		digest := sha256.Sum256([]byte(subject))
		report.Workers = append(report.Workers, status.Worker{ID: hex.EncodeToString(digest[:4]), Busy: c.isBusy(subject)})
	}
	slices.SortFunc(report.Workers, func(a, b status.Worker) int { return cmp.Compare(a.ID, b.ID) })
	if len(r.heard) > 0 {
		report.Plain = r.group == answered && time.Since(r.plainAnswer) < c.memory()
		return
	}
	// Only a request shows whether the queue group has members, and one that it leaves unanswered may just be slow.
	report.Plain = r.group == answered
	report.Absent = c.link.Connected() && (r.group == nobodyListens || r.group == untried && r.hasAnswered)
}
