package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/grace"
)

const (
	// handoverLimit leaves time to drain within stopGrace.
	handoverLimit = 1500 * time.Millisecond
	// controlPatience has a frozen server given up before the other nodes give this one up.
	controlPatience = 600 * time.Millisecond
)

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

// join has a connection of its own, so that tensors cannot hold up a beat. The other one reports outages.
func (d *daemon) join(cfg *config.Config) error {
	options, err := ClientOptions(cfg.NATS)
	if err != nil {
		return err
	}
	complaints := rate.Sometimes{Interval: time.Minute}
	conn, err := nats.Connect(cfg.NATS.URL, append(options,
		nats.Name("streamd control"), nats.SetCustomDialer(dialer{grace.After(d.working, stopGrace)}), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(controlPatience), nats.FlusherTimeout(2*controlPatience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			complaints.Do(func() { slog.Warn("NATS reports an error on the cluster's connection", "cause", err) })
		}))...)
	if err != nil {
		return err
	}
	d.member, err = cluster.Join(conn, cluster.Options{
		Prefix: cfg.NATS.Prefix, Name: cfg.Cluster.Name, Node: d.node, Replicas: cfg.Cluster.Replicas, HasStarted: d.roster.hasStarted,
	}, offerOf(cfg))
	if err != nil {
		conn.Close()
		return err
	}
	slog.Info("joining the cluster", "cluster", cfg.Cluster.Name, "node", d.node, "labels", cfg.Cluster.Labels, "config", cfg.Digest)
	return d.answerPeers()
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
		if d.assign(d.working); ctx.Err() != nil {
			return
		}
	}
}
