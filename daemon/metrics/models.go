package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamd-io/streamd/internal/status"
)

func describeModel(name, help string, labels ...string) *prometheus.Desc {
	return describe("model_"+name, help, append([]string{"model"}, labels...)...)
}

var (
	modelUp = describeModel("up", "0 while the model is known to have no worker.")
	workers = describeModel("workers",
		"The workers that ask for work, or the runs that a session can do at once.", "state")
	plainWorkers = describeModel("plain_workers_answering",
		"Whether members of the queue group answer, which cannot be counted.")
	requests    = describeModel("requests_total", "The requests that have been answered or have failed.")
	modelErrors = describeModel("errors_total", "The requests that have failed.", "reason")
	modelWait   = describeModel("wait_seconds", "The time that answered requests waited for a worker.")
	modelTime   = describeModel("answer_seconds", "The time from sending a request to its answer.")
	saturated   = describeModel("saturated_seconds_total", "The time in which the model could take no more.")
	modelStream = describeModel("stream_info", "1 for each stream that uses the model.", "stream")
)

func (s scrape) model(m *status.Model) {
	busy := 0
	for _, worker := range m.Workers {
		if worker.Busy {
			busy++
		}
	}
	s.flag(modelUp, !m.Absent, m.Name)
	s.gauge(workers, float64(busy), m.Name, "busy")
	s.gauge(workers, float64(len(m.Workers)-busy), m.Name, "ready")
	s.flag(plainWorkers, m.Plain, m.Name)
	s.counter(requests, m.Requests, m.Name)
	for reason, count := range m.Errors {
		s.counter(modelErrors, count, m.Name, reason)
	}
	s <- prometheus.MustNewConstSummary(modelWait, uint64(m.Answers), m.Waited.Seconds(), nil, m.Name)
	s <- prometheus.MustNewConstSummary(modelTime, uint64(m.Answers), m.Spent.Seconds(), nil, m.Name)
	s <- prometheus.MustNewConstMetric(saturated, prometheus.CounterValue, m.Saturated.Seconds(), m.Name)
	for _, stream := range m.Streams {
		s.gauge(modelStream, 1, m.Name, stream)
	}
}
