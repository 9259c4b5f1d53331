// Package daemon runs all the streams and datasets of a config. It is not for other programs.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/daemon/broker"
	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/roster"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/model/onnx"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink/flow"
)

type daemon struct {
	executor plan.Executor
	link     *broker.Link
	roster   *roster.Roster
	datasets *dataset.Server
	node     string
	settings atomic.Pointer[loadedConfig]
	working  context.Context
	drawing  chan struct{} // has a place for each snapshot that may be drawn at once

	models        onnx.Runtime
	meters        model.Meters
	releaseModels func() // those of the config in force

	member   *cluster.Member
	duties   cluster.Duties
	absences absences
}

// Started hears the addresses of a daemon whose streams have started. That of the page is nil if HTTP is off.
type Started func(natsURL string, page net.Addr)

// Run publishes the streams and serves the datasets until all have ended, or until ctx ends and they have drained.
// It follows the changes of a file, and calls started, unless those are nil.
func Run(
	ctx context.Context, cfg *config.Config, file *config.File, executor plan.Executor, datasets Datasets, started Started,
) error {
	if len(cfg.Streams) > 0 || cfg.AwaitsStreams() {
		returnFrames()
	} else {
		datasets.tune()
	}
	d := &daemon{executor: executor, node: nodeName(cfg.Cluster), models: onnx.Runtime{Executor: executor}}
	if err := d.loadModels(cfg); err != nil {
		return err
	}
	defer func() { d.releaseModels() }()
	listen := listenHTTP
	if cfg.IsPrivate {
		listen = listenPrivately
	}
	listener, err := listen(cfg.HTTP)
	if err != nil {
		return err
	}
	if listener != nil {
		defer listener.Close()
	}
	link, err := broker.Open(ctx, cfg.NATS, cfg.SharedMemory.GroupID())
	if err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	served := datasets.server(cfg, executor, link, stop)
	served.Start(working, datasets.Listings)
	defer served.Close()
	defer link.Close()
	defer served.Unsubscribe()

	d.link, d.working, d.datasets = link, working, served
	d.drawing = make(chan struct{}, maxDrawings)
	d.settings.Store(&loadedConfig{Config: cfg, loaded: time.Now()})
	defer d.sweepReplies(cfg.SharedMemory.Folder)()
	err = d.begin(cfg, stop)
	if err == nil {
		var page net.Addr
		if listener != nil {
			defer d.serveHTTP(listener, cfg)()
			page = listener.Addr()
		}
		if started != nil {
			started(link.URL, page)
		}
		go d.watchProblems()
		d.follow(file, served)
		err = d.end()
	}
	stop()
	err = errors.Join(err, served.Wait())
	if ctx.Err() != nil && errors.Is(err, status.ErrLogged) && !errors.Is(err, plan.ErrDeviceLost) {
		return nil // being told to stop is no failure, whatever became of a stream before
	}
	return err
}

// begin starts every stream, or joins the cluster that will say which.
func (d *daemon) begin(cfg *config.Config, onLost func()) error {
	defer d.link.Store.ExpectNoMore()
	flows, err := flow.Start(d.link, cfg.NATS.Prefix, flow.DefaultPatience, cfg.NATS.IsAwaited())
	if err != nil {
		return err
	}
	group := pipeline.NewGroup(pipeline.Options{
		Options: chain.Options{
			Executor: d.executor, Sink: d.link, Flows: flows, Store: d.link.Store,
			Models: d.meters.Measure(d.models.Opener(model.OverNATS(d.link))), SharedMemory: cfg.SharedMemory,
		},
		OnEvent: d.announce,
	})
	d.roster = roster.New(group, d.link.NATS, onLost)
	if url, prefix := d.link.URL, cfg.NATS.Prefix; len(cfg.Streams) > 0 || cfg.AwaitsStreams() {
		slog.Info("publishing", "url", url, "watch", fmt.Sprintf("streamd tap --url %s --prefix %s", url, prefix),
			"subscribe", fmt.Sprintf("nats sub --server %s --headers-only '%s.frames.>'", url, prefix))
	} else {
		slog.Info("serving datasets", "url", url)
	}
	logUnmatched(cfg)
	if cfg.Cluster.Name != "" {
		return d.join(cfg)
	}
	streams, err := group.Start(cfg.Streams)
	for _, s := range streams {
		d.link.Store.Expect(s.Settings().Name)
	}
	d.roster.Start(streams)
	return err
}

func (d *daemon) announce(event status.Event) {
	if event.Lease != 0 {
		event.Node = d.node
	}
	body, _ := json.Marshal(event) // strings and integers always encode
	d.link.Store.Announce(event.Stream, body, event.Event == "ended")
	d.link.Events.Announce(event.Stream, body)
}

// follow keeps up with the config and the cluster, until the work is over or must stop.
func (d *daemon) follow(file *config.File, served *dataset.Server) {
	readings, datasetsEnded := make(chan config.Reading), make(chan struct{})
	if file != nil {
		go file.Watch(d.working, d.settings.Load().Config, readings)
	}
	go func(ended chan struct{}) {
		_ = served.Wait()
		close(ended)
	}(datasetsEnded)
	var duties <-chan cluster.Duties
	if d.member != nil {
		duties = d.member.Changes()
	}
	// A new config under which every stream fails leaves the daemon waiting for a better one.
	reloaded := false
	for d.awaitsStreams() || datasetsEnded != nil || !d.roster.HaveAllEnded() || reloaded && d.roster.HasFailure() {
		select {
		case r := <-readings:
			reloaded = d.reload(d.working, r) || reloaded
		case d.duties = <-duties:
			d.assign(d.working)
		case <-d.roster.Ended:
			if d.roster.HasSuperseded() { // the file may have come back to this node since
				d.assign(d.working)
			}
		case <-datasetsEnded:
			datasetsEnded = nil
		case <-d.working.Done():
			return
		}
	}
}

// awaitsStreams reports whether a cluster or the config may yet bring streams.
func (d *daemon) awaitsStreams() bool { return d.member != nil || d.settings.Load().AwaitsStreams() }

// assign runs the config's streams, or in a cluster those of them that are this node's duties.
func (d *daemon) assign(ctx context.Context) (started, stopped int) {
	var orders []pipeline.Order
	known := map[string]bool{}
	for _, s := range d.settings.Load().Streams {
		known[s.Name] = true
		if duty, isOurs := d.duties[s.Name]; d.member == nil || isOurs {
			orders = append(orders, pipeline.Order{Stream: s, Lease: duty.Lease, BatchLease: duty.Serial})
		}
	}
	started, stopped = d.roster.Set(ctx, orders, known)
	if stopped > 0 {
		returnMemorySoon()
	}
	return started, stopped
}

func (d *daemon) end() error {
	if d.member != nil {
		defer d.member.Close()
		d.handOver()
	}
	defer d.link.Linger(d.working)
	defer d.link.Store.Linger(d.working)
	return d.roster.Close()
}
