package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/metrics"
	"github.com/streamd-io/streamd/daemon/preview"
	"github.com/streamd-io/streamd/daemon/web"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/tensor"
)

// maxDrawings keeps any number of open pages from taking more than a core from the streams.
const maxDrawings = 1

func version() string {
	build, _ := debug.ReadBuildInfo()
	return build.Main.Version
}

func (d *daemon) NATSConnected() bool { return d.link.Connected() }

func (d *daemon) NotReady() string { return d.obstacle().Problem }

func (d *daemon) ownStreams() []status.Stream {
	streams, prefix := []status.Stream{}, d.settings.Load().NATS.Prefix
	for _, e := range d.roster.All() {
		stream := e.Status()
		for i := range stream.Outputs {
			stream.Outputs[i].Subject = prefix + "." + stream.Outputs[i].Subject
		}
		stream.Node = d.node
		streams = append(streams, stream)
	}
	return streams
}

func (d *daemon) ownReport() status.Report {
	cfg, streams := d.settings.Load(), d.ownStreams()
	node := status.Node{Name: d.node, Version: version(), Device: d.executor.Name(), Streams: len(streams)}
	node.Labels, node.Config, node.ConfigErrors = cfg.Cluster.Labels, cfg.Digest, cfg.mistakes
	for _, found := range d.problems(cfg) {
		node.Add(found)
	}
	report := status.Report{Node: d.node, Cluster: cfg.Cluster.Name, Nodes: []status.Node{node}, Streams: streams}
	report.Work = d.ownWork(streams)
	return report
}

func (d *daemon) Report(ctx context.Context) (report status.Report) {
	if d.member == nil {
		report = d.ownReport()
	} else {
		nodes, streams, work := d.gather(ctx)
		report = status.Report{Node: d.node, Cluster: d.settings.Load().Cluster.Name, Nodes: nodes, Work: work}
		report.Streams = slices.AppendSeq([]status.Stream{}, maps.Values(streams))
	}
	report.Time = time.Now().UnixNano()
	slices.SortFunc(report.Nodes, func(a, b status.Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(report.Streams, func(a, b status.Stream) int { return cmp.Compare(a.Name, b.Name) })
	return report
}

func (d *daemon) Snapshot(ctx context.Context, stream, output string, view preview.View) ([]byte, error) {
	request := snapshotRequest{stream, output, view}
	if d.member != nil && d.roster.Find(stream) == nil {
		if owner := d.member.View().Owners[stream]; owner != "" && owner != d.member.ID() {
			return d.ask(ctx, owner, "snapshot", request)
		}
	}
	return d.draw(ctx, request)
}

func (d *daemon) draw(ctx context.Context, request snapshotRequest) ([]byte, error) {
	e := d.roster.Find(request.Stream)
	isAsked := func(s settings.Stream) bool { return s.Name == request.Stream }
	if e == nil && slices.ContainsFunc(d.settings.Load().Streams, isAsked) {
		return nil, errors.New("no node runs the stream")
	}
	if e == nil {
		return nil, fmt.Errorf("the stream %.140q: %w", request.Stream, web.ErrNotFound)
	}
	output := e.Outputs()[request.Output]
	if output == nil {
		return nil, fmt.Errorf("the output %.140q: %w", request.Output, web.ErrNotFound)
	}
	if e.IsDone() {
		return nil, errors.New("the stream is over")
	}
	select {
	case d.drawing <- struct{}{}:
		defer func() { <-d.drawing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var picture *image.RGBA
	var file bytes.Buffer
	var published time.Time
	err := output.View(func(shown *tensor.Message, at time.Time) (err error) {
		published = at
		picture, err = preview.Draw(&client.Message{Message: *shown}, request.View)
		return err
	})
	if err == nil {
		err = jpeg.Encode(&file, picture, &jpeg.Options{Quality: 85})
	}
	if err != nil {
		return nil, err
	}
	return status.DateSnapshot(file.Bytes(), published), nil
}

func (d *daemon) readMetrics() metrics.Reading {
	cfg := d.settings.Load()
	_, store := d.link.Wire()
	r := metrics.Reading{
		Version: version(), Device: d.executor.Name(), NATSConnected: d.link.Connected(), KeptBytes: store.Bytes(),
		ReloadFailed: cfg.mistakes != nil, NeedsRestart: cfg.needRestart != nil, Loaded: cfg.loaded, Streams: d.ownStreams(),
	}
	work := d.ownWork(r.Streams)
	r.Models, r.Datasets = work.Models, work.Datasets
	if d.link.Store != nil {
		r.Store = new(d.link.Store.Status())
	}
	if device, has := d.executor.(plan.MemoryGauge); has {
		r.DeviceUsed, r.DeviceTotal = device.Memory()
	}
	if d.member == nil {
		return r
	}
	view, configs := d.member.View(), map[string]bool{}
	for _, node := range view.Nodes {
		configs[cmp.Or(node.Config, cfg.Digest)] = true
	}
	r.Cluster = &metrics.Cluster{Name: cfg.Cluster.Name, Nodes: len(view.Nodes), Configs: len(configs)}
	r.Cluster.StoreReachable = view.StoreErr == nil
	for _, stream := range cfg.Streams {
		if view.Owners[stream.Name] == "" {
			r.Cluster.Unassigned++
		}
	}
	return r
}
