package onnx

import "github.com/streamd-io/streamd/internal/status"

// Describe has a worker for each run that the session can do at once.
func (q *queue) Describe(report *status.Model) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	report.Provider = q.provider
	for i := range q.workers {
		report.Workers = append(report.Workers, status.Worker{Busy: i < q.running})
	}
}

func (q *queue) Workers() int { return q.workers }
