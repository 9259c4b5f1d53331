package dataset

import (
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
)

// freshFor is how long a failed batch or a skipped sample counts as a problem.
const freshFor = time.Minute

var (
	failedDataset = status.Diagnosis{Code: "dataset_failed", Title: "Dataset has failed",
		NextStep: "Remove the cause, test the config with `streamd check`, and start the daemon again."}
	failedBatch = status.Diagnosis{Code: "batch_failed", Title: "Batch has failed",
		NextStep: "Mend or remove the video that it names, or set `on_error: skip` to train on without it."}
	skippedSample = status.Diagnosis{Code: "samples_skipped", Title: "Samples are skipped",
		NextStep: "Mend or remove the video that it names, or check its server. Other samples stand in meanwhile."}
	starvedTrainer = status.Diagnosis{Code: "trainer_starved", Title: "Trainer waits",
		NextStep: "If cores are idle, raise `workers` or `prefetch_mib`. If not, set `frame_cache`, or encode the videos " +
			"smaller and with more keyframes."}
)

// judge returns the gravest problem that a dataset has.
func (s *service) judge(report *status.Dataset, skip *status.LastError, now time.Time) status.Finding {
	isFresh := func(e *status.LastError) bool { return e != nil && now.Sub(time.Unix(0, e.Time)) < freshFor }
	if failure := s.failure.Load(); failure != nil {
		return failedDataset.Of(fmt.Sprintf("%.4000s", secret.Hide((*failure).Error())))
	}
	if failure := s.tally.lastFailure.Load(); isFresh(failure) {
		return failedBatch.Of(failure.Message)
	}
	if isFresh(skip) {
		return skippedSample.Of("a sample cannot be read: " + skip.Message)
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
	return starvedTrainer.Of(fmt.Sprintf(problem, worst.Rank, 100*worst.Waiting))
}
