// Package chain takes an output's frames through a row of nodes, from the decoder to the sink.
// It is not for other programs.
//
//	gate ─▶ mailbox ─▶ passes ─▶ [join ─▶ the batch's chain ─▶ part ─▶] later stages ─▶ publish ─▶ settle
//
// With clips, the passes come before the mailbox, and a node after it lays each clip out.
//
// The chain names no stage. It builds a node for each from what the stage declares.
package chain

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/sink/flow"
)

// lastChance is how long a chain that is stopping still waits for workers and their replies, all together.
const lastChance = time.Second

// node does one job for each item, in order.
type node struct {
	// work ends the item if it returns an error. An item that has ended still goes down the chain, to be counted.
	work func(*item) error
	// link is the name under which its time is measured, if it is.
	link string
	// inline runs it on the goroutine of the node before, which saves a hand-over.
	inline bool
	// always shows it the items that have ended too, since it finishes something that an earlier node began.
	always bool
}

func (n *node) process(it *item) {
	if !n.always && it.err == nil && it.followsFailure() {
		it.end(meter.Failed)
	}
	if !n.always && it.err != nil {
		return
	}
	if n.link != "" {
		defer it.time(n.link, time.Now())
	}
	if err := n.work(it); err != nil {
		it.end(err)
	}
}

// chain is what an output and a batch have in common.
type chain struct {
	*Options
	log   *slog.Logger
	run   string
	lease atomic.Uint64
	route sink.Route
	pool  *sink.Pool
	nodes []node
	// refusal is set while the server's permissions forbid its route.
	refusal atomic.Pointer[string]
	// readers makes a file wait for those of the route, if the chain publishes.
	readers *flow.Flow
	// model is the one that its items go to, if there is any. A camera's frame is chosen once that has a turn for it.
	model model.Model
	// closers give back what its nodes hold, once the last item has left.
	closers []func()
	// depth is how many items may be under way, which bounds the chain's memory and its lag. slots has a place for each.
	depth int
	slots chan struct{}
	// Once ctx has ended nothing is tried twice, and once lastChance has, nothing is waited for.
	ctx, lastChance context.Context
}

func (c *chain) setContext(ctx context.Context) {
	c.ctx, c.lastChance = ctx, grace.After(ctx, lastChance)
}

func (c *chain) openModel(keys plan.Model) model.Model {
	opened := c.Models(keys)
	c.closers = append(c.closers, opened.Close)
	return opened
}

func (c *chain) close() {
	for _, closer := range c.closers {
		closer()
	}
}

// carry takes each item that next returns through the nodes, and then to end. It returns when there are no more.
func (c *chain) carry(next func() *item, end func(*item)) {
	first := 0
	for i := 1; i < len(c.nodes); i++ {
		if c.nodes[i].inline {
			continue
		}
		next = c.spawn(next, c.nodes[first:i])
		first = i
	}
	drain(next, c.nodes[first:], end)
}

// spawn runs nodes on a goroutine of their own, and returns the way to take items from its channel.
func (c *chain) spawn(next func() *item, nodes []node) func() *item {
	out := make(chan *item, c.depth)
	go func() {
		defer close(out)
		drain(next, nodes, func(it *item) { out <- it })
	}()
	return func() *item { return <-out }
}

func drain(next func() *item, nodes []node, pass func(*item)) {
	for it := next(); it != nil; it = next() {
		for i := range nodes {
			nodes[i].process(it)
		}
		if it.err != nil && it.turn != nil {
			it.turn.Release() // an earlier item, which it is about to queue behind, may need that worker
		}
		pass(it)
	}
}
