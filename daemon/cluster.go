package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/streamd-io/streamd/daemon/broker"
	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/daemon/config"
)

// handoverLimit leaves time to drain before the connections are closed.
const handoverLimit = 1500 * time.Millisecond

func nodeName(cfg config.Cluster) string {
	host, _ := os.Hostname()
	if cfg.Name == "" {
		return host
	}
	return cmp.Or(cfg.Node, fmt.Sprintf("%s-%d", host, os.Getpid()))
}

func offerOf(cfg *config.Config) cluster.Offer {
	return cluster.Offer{Config: cfg.Digest, Units: cfg.Units()}
}

func (d *daemon) join(cfg *config.Config) error {
	conn, err := broker.ConnectControl(d.working, cfg.NATS)
	if err != nil {
		return err
	}
	d.member, err = cluster.Join(conn, cluster.Options{
		Prefix: cfg.NATS.Prefix, Name: cfg.Cluster.Name, Node: d.node, Replicas: cfg.Cluster.Replicas,
		HasStarted: d.roster.HasStarted, IsFile: d.roster.IsFile,
	}, offerOf(cfg))
	if err != nil {
		conn.Close()
		return err
	}
	d.roster.Cluster = d.member
	slog.Info("joining the cluster", "cluster", cfg.Cluster.Name, "node", d.node,
		"labels", cfg.Cluster.Labels, "config", cfg.Digest)
	return d.answerPeers()
}

// forgetRemoved lets the files that a reload has removed play anew if they come back. They must have stopped.
func (d *daemon) forgetRemoved(before, after *config.Config) {
	if d.member == nil {
		return
	}
	removed := map[string]bool{}
	for _, s := range before.Streams {
		removed[s.Name] = true
	}
	for _, s := range after.Streams {
		delete(removed, s.Name)
	}
	d.member.Forget(slices.Collect(maps.Keys(removed)))
}

// handOver stops each stream as soon as its successor plays.
func (d *daemon) handOver() {
	ctx, done := context.WithTimeout(context.Background(), handoverLimit)
	go func() {
		defer done()
		d.member.Leave(ctx)
	}()
	for {
		select {
		case d.duties = <-d.member.Changes():
		case <-ctx.Done():
			select {
			case d.duties = <-d.member.Changes():
			default:
			}
		}
		// With no time left to wait, nothing is started either.
		d.assign(d.working)
		if ctx.Err() != nil {
			return
		}
	}
}
