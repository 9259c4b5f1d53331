package diagnosis

import (
	"cmp"

	"github.com/streamd-io/streamd/internal/status"
)

// LogMessage is that of the log lines that give a next step.
const LogMessage = "what to do"

// LogDetails returns the keys and values of such a line.
func LogDetails(d *status.Diagnosis) []any {
	return []any{"about", d.Title, "next_step", d.NextStep, "troubleshooting", d.Code}
}

// Complete gives a report's nodes their diagnoses, and judges the streams that have come with no health.
// Those are from a node of an older version, or stand in for streams that no node has reported.
func Complete(report *status.Report) {
	for i := range report.Nodes {
		node := &report.Nodes[i]
		for _, problem := range node.Problems[min(len(node.Diagnoses), len(node.Problems)):] {
			node.Diagnoses = append(node.Diagnoses, *OfSentence(problem).Explain())
		}
	}
	for i := range report.Streams {
		if stream := &report.Streams[i]; stream.Health == "" {
			completeRates(stream)
			completeProblems(stream)
		}
	}
}

func explainSentence(problem string) *status.Diagnosis {
	if problem == "" {
		return nil
	}
	return OfSentence(problem).Explain()
}

func isBlocked(o *status.Output) bool {
	return o.Problem != "" && OfSentence(o.Problem) != NoSharedMemory
}

func completeProblems(s *status.Stream) {
	s.Health, s.Diagnosis = s.JudgeHealth(), cmp.Or(s.Diagnosis, explainSentence(s.Problem))
	for i := range s.Outputs {
		o := &s.Outputs[i]
		o.Diagnosis = explainSentence(o.Problem)
		o.Stale = o.Published > 0 && (s.State != status.Playing || isBlocked(o))
	}
	for i := range s.Expectations {
		e := &s.Expectations[i]
		e.LimitText, e.Diagnosis = e.Limit, explainSentence(e.Breach)
		if e.Breach != "" && e.Breach == s.Problem {
			s.SickSince = e.Since
		}
	}
	if s.LastFailure == nil {
		return
	}
	failure := Code(s.LastFailure.Reason).Explain()
	s.LastFailure.Title = failure.Title
	switch s.State {
	case status.Reconnecting:
		s.Diagnosis, s.SickSince = failure, s.Since
	case status.Failed:
		s.Problem, s.Diagnosis, s.SickSince = status.StoppedBecause+s.Problem, OfStopped(failure.NextStep), s.Since
	}
}

// completeRates shares out rates that are sums over all outputs, by what each has published.
func completeRates(s *status.Stream) {
	all, most := 0.0, 0.0
	for _, o := range s.Outputs {
		all, most = all+float64(o.Published), max(most, float64(o.Published))
	}
	all = max(all, 1)
	for i := range s.Outputs {
		o := &s.Outputs[i]
		if !isBlocked(o) && o.Published > 0 {
			o.FPS, o.Age, o.LastFrame = status.Rounded(s.FPS*float64(o.Published)/all), s.Age, s.LastFrame
		}
	}
	s.FPS = status.Rounded(s.FPS * most / all)
	rates := func(counts []int64, share float64) []float64 {
		rates := []float64{}
		for _, count := range counts {
			rates = append(rates, status.Rounded(share*float64(count)*1000/float64(max(s.History.Step, 1))))
		}
		return rates
	}
	s.History.FPS, s.History.DroppedFPS = rates(s.History.Published, most/all), rates(s.History.Dropped, 1)
	if losses := s.History.DroppedFPS; len(losses) > 0 && !s.IsOver() {
		s.DroppedFPS = losses[len(losses)-1]
	}
}
