package diagnosis

import "github.com/streamd-io/streamd/internal/status"

// Complete judges the report of a node of an older version, which has no diagnoses and no healths.
func Complete(report *status.Report) {
	for i := range report.Nodes {
		node := &report.Nodes[i]
		for _, problem := range node.Problems[min(len(node.Diagnoses), len(node.Problems)):] {
			node.Diagnoses = append(node.Diagnoses, *ofSentence(problem).Explain())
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
	return ofSentence(problem).Explain()
}

func completeProblems(s *status.Stream) {
	s.Health, s.Diagnosis = s.JudgeHealth(), explainSentence(s.Problem)
	for i := range s.Outputs {
		o := &s.Outputs[i]
		o.Diagnosis = explainSentence(o.Problem)
		o.Stale = o.Published > 0 && (s.State != status.Playing || o.Problem != "")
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
		if o.Problem == "" && o.Published > 0 {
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
