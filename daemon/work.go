package daemon

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// A model is the bottleneck if it is saturated for more than this share of the time, and an output of it is overrun.
const saturatedShare = 0.8

// ownWork takes the states of this node's streams.
func (d *daemon) ownWork(streams []status.Stream) (work status.Work) {
	datasets := d.datasets.Statuses()
	for i := range datasets {
		datasets[i].Node = d.node
	}
	work.Add(status.Work{Models: d.ownModels(streams), Datasets: datasets})
	return work
}

func (d *daemon) ownModels(streams []status.Stream) (models []status.Model) {
	running := map[string]*status.Stream{}
	for i, stream := range streams {
		if !stream.IsOver() {
			running[stream.Name] = &streams[i]
		}
	}
	for fullName, use := range modelsOf(d.settings.Load().Streams) {
		report, isInUse := d.meters.Read(fullName, use.passwords...)
		if !isInUse {
			continue
		}
		report.Name, report.Kind, report.Nodes, report.Streams = use.name, use.kind, []string{d.node}, []string{}
		losesFrames := false
		for _, name := range slices.Sorted(maps.Keys(use.streams)) {
			if stream := running[name]; stream != nil {
				report.Streams = append(report.Streams, name)
				losesFrames = losesFrames || use.isOverrun(stream)
			}
		}
		report.Finding = judgeModel(&report, losesFrames)
		if d.member != nil && report.Problem != "" {
			report.Problem = "on " + d.node + ", " + report.Problem
		}
		models = append(models, report)
	}
	return models
}

// judgeModel finds no fault in a model that only holds up files, which come as fast as it takes them.
func judgeModel(m *status.Model, losesFrames bool) status.Finding {
	slow := diagnosis.WorkersSaturated
	if m.Kind == status.ONNX {
		slow = diagnosis.ONNXSaturated
	}
	switch {
	case m.Absent:
		return diagnosis.NoWorker.Of("no worker answers on " + m.Name)
	case m.Failing:
		return diagnosis.ModelFailing.Of(m.LastError.Message)
	case m.Saturation > saturatedShare && losesFrames:
		const problem = "this is the bottleneck: it is at its limit %.0f%% of the time, and its streams lose frames"
		return slow.Of(fmt.Sprintf(problem, 100*m.Saturation))
	default:
		return status.Finding{}
	}
}

type modelUse struct {
	name, kind string
	streams    map[string][]string // with the names of the outputs that use it
	passwords  []string            // of those streams, which its errors must not show
}

// isOverrun leaves out a stream's other outputs and other losses, for which the model is not to blame.
func (u *modelUse) isOverrun(stream *status.Stream) bool {
	return slices.ContainsFunc(stream.Outputs, func(o status.Output) bool {
		return o.IsOverrun && slices.Contains(u.streams[stream.Name], o.Name)
	})
}

// modelsOf returns them by their full names. A file is shown by its base name, unless another model has that too.
// It takes all the streams of a config, so that the nodes of a cluster agree.
func modelsOf(streams []settings.Stream) map[string]*modelUse {
	uses, namesakes := map[string]*modelUse{}, map[string]int{}
	for _, stream := range streams {
		for _, output := range stream.Outputs {
			for _, keys := range output.Pipeline.Models() {
				fullName := model.FullName(keys)
				use := uses[fullName]
				if use == nil {
					use = useOf(keys)
					uses[fullName] = use
					namesakes[use.name]++
				}
				use.streams[stream.Name] = append(use.streams[stream.Name], output.Label())
				use.passwords = append(use.passwords, stream.Passwords()...)
			}
		}
	}
	for fullName, use := range uses {
		if namesakes[use.name] > 1 {
			use.name = fullName
		}
	}
	return uses
}

func useOf(keys plan.Model) *modelUse {
	if keys.File == nil {
		return &modelUse{name: keys.Subject, kind: status.Detect, streams: map[string][]string{}}
	}
	return &modelUse{name: filepath.Base(keys.File.Path), kind: status.ONNX, streams: map[string][]string{}}
}
