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

// A model is the bottleneck if it is saturated for more than this share of the time, and a stream of it loses frames.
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
		if stream.State != status.Ended && stream.State != status.Failed {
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
				losesFrames = losesFrames || stream.DroppedFPS > 0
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
	streams    map[string]bool
	passwords  []string // of those streams, which its errors must not show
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
				use.streams[stream.Name] = true
				use.passwords = append(use.passwords, stream.Password)
				if url := stream.Location.URL; url != nil {
					password, _ := url.User.Password()
					use.passwords = append(use.passwords, password)
				}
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
		return &modelUse{name: keys.Subject, kind: status.Detect, streams: map[string]bool{}}
	}
	return &modelUse{name: filepath.Base(keys.File.Path), kind: status.ONNX, streams: map[string]bool{}}
}
