package dataset

import (
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
)

// freshFor is how long a failed batch or a skipped sample counts as a problem.
const freshFor = time.Minute

// judge returns the gravest problem that a dataset has.
func (s *service) judge(report *status.Dataset, skip *status.LastError, now time.Time) status.Finding {
	isFresh := func(e *status.LastError) bool { return e != nil && now.Sub(time.Unix(0, e.Time)) < freshFor }
	if failure := s.failure.Load(); failure != nil {
		return diagnosis.DatasetFailed.Of(fmt.Sprintf("%.4000s", secret.Hide((*failure).Error())))
	}
	if failure := s.tally.lastFailure.Load(); isFresh(failure) {
		return diagnosis.BatchFailed.Of(failure.Message)
	}
	if isFresh(skip) {
		return diagnosis.SamplesSkipped.Of("a sample cannot be read: " + skip.Message)
	}
	var worst status.Trainer
	for _, trainer := range report.Trainers {
		if trainer.Starved && trainer.Waiting > worst.Waiting {
			worst = trainer
		}
	}
	if !worst.Starved {
		return status.Finding{}
	}
	problem := "rank %d waits for batches up to %.0f%% of its time"
	if worst.Measured {
		problem = "rank %d waits for batches %.0f%% of its time"
	}
	return diagnosis.TrainerStarved.Of(fmt.Sprintf(problem, worst.Rank, 100*worst.Waiting))
}
