package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
)

// The table is also read whenever a beat tells of a newer one.
const readInterval = 2 * time.Second

// arbiter keeps the table in step with who is there. Every node runs one, and the first to write wins.
type arbiter struct {
	*Member
	store
	readAt   time.Time
	lost     bool // the store has an older table than this node knows of
	settled  inputs
	warnings rate.Sometimes
}

// inputs are all that the next table depends on.
type inputs struct {
	serial    uint64
	editions  map[string]int
	rebalance bool
}

func (in inputs) equals(other inputs) bool {
	return in.serial == other.serial && in.rebalance == other.rebalance && maps.Equal(in.editions, other.editions)
}

func (a *arbiter) run(ctx context.Context) {
	for ticks := time.Tick(pollInterval); ctx.Err() == nil; <-ticks {
		err := a.step(ctx)
		if err == nil {
			err = a.forgetRemoved(ctx)
		}
		if err != nil {
			a.readAt = time.Time{}
		}
		if !errors.Is(err, errConflict) && ctx.Err() == nil {
			a.recordError(err)
		}
		if err != nil && !errors.Is(err, errConflict) {
			grace.Sleep(ctx, beatInterval/2)
		}
	}
}

func (a *arbiter) recordError(err error) {
	a.mutex.Lock()
	was := a.storeErr
	a.storeErr = err
	if err != nil && !a.table.has(a.id) {
		a.listeningSince = time.Now() // its server may be cut off from those of the members
	}
	a.mutex.Unlock()
	if err != nil {
		a.warnings.Do(func() { slog.Warn("no stream can move; those that play go on", "cause", err) })
	} else if was != nil {
		slog.Info("the cluster's store answers again")
	}
}

func (a *arbiter) step(ctx context.Context) error {
	if time.Since(a.readAt) > readInterval || a.isBehind() {
		found, err := a.read(ctx)
		if err != nil {
			return err
		}
		a.readAt = time.Now()
		a.lost = !a.follow(found)
	}
	a.mutex.Lock()
	current := a.table
	members, sure := a.liveMembers(time.Now())
	a.mutex.Unlock()
	given := inputs{current.Serial, map[string]int{}, !isRollingOut(members)}
	for id, member := range members {
		given.editions[id] = member.Edition
	}
	if !sure || !a.lost && given.equals(a.settled) {
		return nil
	}
	// What this node remembers may not be the last that was lost, and clients must not take any owner for an old one.
	// If instead the read was of a leader that has been deposed, the write fails.
	next := current.next(members, given.rebalance, a.lost, time.Now())
	if !a.lost && next.isLike(current) {
		a.settled = given
		return nil
	}
	if err := a.write(ctx, next); err != nil {
		return err
	}
	a.lost = !a.follow(next)
	return nil
}

func (m *Member) isBehind() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, p := range m.peers {
		if p.Serial > m.table.Serial && time.Since(p.heard) < freshFor {
			return true
		}
	}
	return false
}

// follow takes a table as the current one, unless it is older.
func (m *Member) follow(found *table) bool {
	m.mutex.Lock()
	last := m.table
	m.own.Ready = true
	if found.Serial > last.Serial {
		m.table, m.leases = found, found.leases()
		if last.has(m.id) && !found.has(m.id) {
			m.listeningSince = time.Now() // the others did not hear this node, so it may not have heard them
		}
	}
	m.mutex.Unlock()
	if found.Serial > last.Serial {
		var nodes []string
		for entry := range maps.Values(found.Members) {
			nodes = append(nodes, entry.Node)
		}
		slices.Sort(nodes)
		slog.Info("the cluster has changed", "nodes", nodes, "streams_here", len(found.Members[m.id].Leases))
	}
	return found.Serial >= last.Serial
}

// isRollingOut reports whether a new config has reached only some nodes. Evening them out now would soon be undone.
func isRollingOut(members map[string]*beat) bool {
	configs, reloaded := map[string]bool{}, false
	for _, member := range members {
		configs[member.Config] = true
		reloaded = reloaded || member.Reloaded
	}
	return reloaded && len(configs) > 1
}
