package meter

import (
	"cmp"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
)

// BlockageGrace is how long no frame may get through before that is a problem.
const BlockageGrace = 3 * time.Second

// Explanation is why frames are lost for some reason.
type Explanation struct {
	Code diagnosis.Code
	Text string
}

// ExpectEvery gives the intervals that the config asks for, or 0: of the frames that the output takes, and of its
// messages.
func (m *Meter) ExpectEvery(frame, message time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.activity.Due, m.messages.Due = frame, message
	m.flow.Due = frame
}

// Interrupt notes an outage of the source.
func (m *Meter) Interrupt() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.isInterrupted = true
}

// Explain gives the latest cause behind a reason, which takes the place of the general one.
func (m *Meter) Explain(reason Reason, why Explanation) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.explanations[reason] = why
	if why.Code == diagnosis.ModelError {
		m.modelError, m.modelErrorTime = why.Text, time.Now().UnixNano()
	}
}

// Health returns the rate, the age and any lasting obstacle. It is stale if the next frame is overdue.
func (m *Meter) Health(now time.Time) status.Output {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	rate, age := m.messages.Recent(now)
	health := status.Output{
		FPS: rate, Age: age.Seconds() * 1000, LastFrame: m.lastPublished, Stale: m.activity.IsOverdue(now),
		ModelError: m.modelError, ModelErrorTime: m.modelErrorTime,
		IsOverrun: now.Sub(m.overrun) < max(recentSteps*historyStep, 2*m.flow.Due),
	}
	if m.isBlocked(now) {
		why := cmp.Or(m.explanations[m.obstacle], obstacles[m.obstacle])
		health.Problem, health.Diagnosis = "no frame gets through: "+why.Text, why.Code.Explain()
		health.ProblemSince = m.blocked
	}
	return health
}

func (m *Meter) isBlocked(now time.Time) bool {
	return m.obstacle != "" && now.Sub(m.blocked) >= BlockageGrace
}

// Block notes why a frame is held back.
func (m *Meter) Block(reason Reason) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.block(reason)
}

func (m *Meter) block(reason Reason) {
	if reason == Busy {
		m.overrun = time.Now()
		return
	}
	if m.obstacle == "" {
		m.blocked = time.Now()
	}
	m.obstacle = reason
}

// IsHeldUp reports whether the last frame that the output took has not got through.
func (m *Meter) IsHeldUp() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.obstacle.isInOutput()
}
