package status

import (
	"slices"
	"time"
)

// The kinds of model, named after their stages.
const (
	Detect = "detect"
	ONNX   = "onnx"
)

// Model is a subject's workers, or a file that the daemon runs, as all the streams that share it see it.
type Model struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Provider string   `json:"provider,omitempty"`
	Nodes    []string `json:"nodes"`
	Streams  []string `json:"streams"`
	Workers  []Worker `json:"workers"`
	// Plain means that members of the queue group answer. They do not ask for work, so nobody can count them.
	Plain bool `json:"plain,omitempty"`

	// Rate is the answers a second. Wait and Took are their mean times until a worker was free, and from then on.
	Rate float64 `json:"rate"`
	Wait float64 `json:"wait_ms"`
	Took float64 `json:"took_ms"`
	// Saturation is the share of the time at its limit: every worker was busy, a frame waited for one, or a stream had
	// all its in_flight requests under way.
	Saturation float64 `json:"saturation"`

	Requests  int64            `json:"requests"`
	Errors    map[string]int64 `json:"errors"`
	LastError *LastError       `json:"last_error,omitempty"`
	Finding

	Absent, Failing          bool          `json:"-"`
	Answers                  int64         `json:"-"`
	Waited, Spent, Saturated time.Duration `json:"-"`
}

// Worker is a process that asks for work, or a run that a session can do beside its others.
type Worker struct {
	ID   string `json:"id,omitempty"` // of a process, the same on every node
	Busy bool   `json:"busy"`
}

// LastError is kept after a recovery.
type LastError struct {
	Message string `json:"message"`
	Time    int64  `json:"time_ns"`
}

// add takes another node's view of the model.
func (m *Model) add(other Model) {
	m.Nodes = append(m.Nodes, other.Nodes...)
	m.Streams = slices.Compact(slices.Sorted(slices.Values(append(m.Streams, other.Streams...))))
	for _, worker := range other.Workers {
		i := slices.IndexFunc(m.Workers, func(known Worker) bool { return known.ID == worker.ID })
		if worker.ID == "" || i < 0 {
			m.Workers = append(m.Workers, worker)
		} else if worker.Busy {
			m.Workers[i].Busy = true
		}
	}
	m.Plain = m.Plain || other.Plain
	m.Rate += other.Rate
	if other.Rate > 0 {
		weight := other.Rate / m.Rate
		m.Wait += (other.Wait - m.Wait) * weight
		m.Took += (other.Took - m.Took) * weight
	}
	m.Saturation = max(m.Saturation, other.Saturation)
	m.Requests += other.Requests
	for reason := range m.Errors {
		m.Errors[reason] += other.Errors[reason]
	}
	if other.LastError != nil && (m.LastError == nil || other.LastError.Time > m.LastError.Time) {
		m.LastError = other.LastError
	}
	if m.Problem == "" {
		m.Finding = other.Finding
	}
}
