package diagnosis

import "github.com/streamd-io/streamd/internal/status"

// The causes in a model or a dataset.
const (
	NoWorker         Code = "model_no_worker"
	ModelFailing     Code = "model_failing"
	WorkersSaturated Code = "workers_saturated"
	ONNXSaturated    Code = "onnx_saturated"
	DatasetFailed    Code = "dataset_failed"
	BatchFailed      Code = "batch_failed"
	SamplesSkipped   Code = "samples_skipped"
	TrainerStarved   Code = "trainer_starved"
)

// Of returns a model's or a dataset's problem that has this cause.
func (c Code) Of(problem string) status.Finding {
	return status.Finding{Problem: problem, Diagnosis: c.Explain()}
}
