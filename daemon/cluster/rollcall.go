package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"
)

const (
	// callAfter is the silence after which a member is called.
	callAfter = 2 * beatInterval
	// callsToMiss is how many calls in a row a member must leave unanswered before it is put out.
	callsToMiss = 4
)

// rollCall carries beats through the store between nodes that do not hear each other, as with a route down.
// A node writes to the other's call key, and the other answers in its beat key. Nothing is written while all are heard.
type rollCall struct {
	*Member
	answered uint64            // the revision of the last call to this node
	answers  map[string]uint64 // that of the last answer of each node that is being called
}

func nodeKey(id, rest string) string { return "nodes." + id + "." + rest }

func (r *rollCall) run(ctx context.Context) {
	for ticks := time.Tick(beatInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if r.round(ctx) != nil { // the arbiter tells of the store's failures
			r.mutex.Lock()
			clear(r.missedCalls) // the others may have been unable to answer
			r.mutex.Unlock()
		}
	}
}

func (r *rollCall) round(ctx context.Context) error {
	if err := r.answer(ctx); err != nil {
		return err
	}
	unheard := r.unheard(time.Now())
	for _, id := range unheard {
		if err := r.call(ctx, id); err != nil {
			return err
		}
	}
	for id := range r.answers {
		if slices.Contains(unheard, id) {
			continue
		}
		if err := r.keys.purge(ctx, nodeKey(id, "*")); err != nil {
			return err
		}
		delete(r.answers, id)
	}
	return nil
}

func (r *rollCall) answer(ctx context.Context) error {
	_, revision, err := r.keys.get(ctx, nodeKey(r.id, "call"))
	if err != nil || revision == 0 || revision == r.answered {
		return err
	}
	r.mutex.Lock()
	text, _ := json.Marshal(r.sent) // strings and integers always encode
	r.mutex.Unlock()
	if _, err := r.keys.put(ctx, nodeKey(r.id, "beat"), text); err != nil {
		return err
	}
	r.answered = revision
	return nil
}

// unheard returns the members whose beats do not come by core NATS. This node's own may be among them.
func (m *Member) unheard(now time.Time) []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	ids := slices.Collect(maps.Keys(m.table.Members))
	if !m.table.has(m.id) {
		ids = append(ids, m.id)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		p := m.peers[id]
		return p != nil && !p.isCalled && now.Sub(p.heard) <= callAfter
	})
	maps.DeleteFunc(m.missedCalls, func(id string, _ int) bool { return !slices.Contains(ids, id) })
	return ids
}

// call reads the answer to the last call, and makes the next. What it finds at first may be of any age.
func (r *rollCall) call(ctx context.Context, id string) error {
	text, revision, err := r.keys.get(ctx, nodeKey(id, "beat"))
	if err != nil {
		return err
	}
	last, wasCalled := r.answers[id]
	r.answers[id] = revision
	p := parseBeat(text)
	if wasCalled && revision != last && p != nil && p.ID == id {
		p.isCalled = true
		r.hear(p)
	} else if wasCalled {
		r.mutex.Lock()
		r.missedCalls[id]++
		r.mutex.Unlock()
	}
	_, err = r.keys.put(ctx, nodeKey(id, "call"), nil)
	return err
}

// noteCalled warns of a node that has answered two calls with no beat between them.
func (m *Member) noteCalled(p, last *peer) {
	if p.isCalled && last != nil && last.isCalled {
		m.callWarnings.Do(func() {
			slog.Warn("a node is heard only through JetStream; check the routes and permissions of NATS", "node", p.Node)
		})
	}
}
