// Package diagnosis says, for each cause of a problem, what to call it and what to do next.
// docs/troubleshooting.md has a row for each.
package diagnosis

import (
	"maps"
	"slices"

	"github.com/streamd-io/streamd/internal/status"
)

// Code names a cause. Each reason of a source's failure is one too.
type Code string

// The causes in a source, beside its reasons.
const (
	Silent         Code = "silent"
	MissingFile    Code = "missing_file"
	UnreadableFile Code = "unreadable_file"
	Stopped        Code = "stopped"
	Other          Code = "other"
)

// The causes in an output.
const (
	DamagedFrames  Code = "damaged_frames"
	SlowDecoder    Code = "slow_decoder"
	NoNATS         Code = "no_nats"
	NATSPermission Code = "nats_permission"
	NoDetector     Code = "no_detector"
	ModelError     Code = "model_error"
	BadReply       Code = "bad_reply"
	PipelineError  Code = "pipeline_error"
	DeviceLost     Code = "device_lost"
	NoSharedMemory Code = "no_shared_memory"
)

// The causes of a breach.
const (
	Black          Code = "black_picture"
	Frozen         Code = "frozen_picture"
	LowRateSource  Code = "low_rate_source"
	LowRateNetwork Code = "low_rate_network"
	LowRateCPU     Code = "low_rate_cpu"
	LowRateModel   Code = "low_rate_model"
	LowRateReader  Code = "low_rate_reader"
	HighAgeCPU     Code = "high_age_cpu"
	HighAgeModel   Code = "high_age_model"
	HighAgeReader  Code = "high_age_reader"
)

// The causes in a node or a cluster.
const (
	BadConfig       Code = "bad_config"
	NeedsRestart    Code = "needs_restart"
	Stopping        Code = "stopping"
	NATSHeldUp      Code = "nats_held_up"
	NATSConnections Code = "nats_connections"
	NoStore         Code = "no_store"
	NotJoined       Code = "not_joined"
	NoJetStream     Code = "no_jetstream"
	UnheardNode     Code = "unheard_node"
	SilentNode      Code = "silent_node"
	Unassigned      Code = "unassigned"
	NoLabels        Code = "no_labels"
)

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

// Explain returns the title and the next step of a cause. An unknown one gets those of Other.
func (c Code) Explain() *status.Diagnosis {
	if _, isKnown := table[c]; !isKnown {
		c = Other
	}
	return &status.Diagnosis{Code: string(c), Title: table[c].title, NextStep: table[c].nextStep}
}

// Of returns a problem that has this cause.
func (c Code) Of(problem string) status.Finding {
	return status.Finding{Problem: problem, Diagnosis: c.Explain()}
}

// Codes returns them all.
func Codes() []Code { return slices.Sorted(maps.Keys(table)) }

// RestartOutput follows the next step of an output that has failed, while the rest of its stream plays on.
const RestartOutput = "This output has stopped. " +
	"To start it again, change a setting of its stream, or restart the daemon."

// OfStopped explains a stream that has failed for good. The remedy for its cause comes before it is started again.
func OfStopped(remedy string) *status.Diagnosis {
	stopped := Stopped.Explain()
	stopped.NextStep = remedy + " " + stopped.NextStep
	return stopped
}

// LogMessage is that of the log lines that give a next step.
const LogMessage = "what to do"

// LogDetails returns the keys and values of such a line.
func LogDetails(d *status.Diagnosis) []any {
	return []any{"about", d.Title, "next_step", d.NextStep, "troubleshooting", d.Code}
}
