package cluster

import (
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	beatInterval = 500 * time.Millisecond
	// A node joins only if it has beaten this lately, and is put out after a longer silence, so that none flaps.
	freshFor, deadAfter = 3 * beatInterval, 8 * beatInterval
	maxNodes            = 256
)

// beat is what each node tells the others, by core NATS, which an election of JetStream's does not interrupt.
type beat struct {
	ID     string `json:"id"`
	Node   string `json:"node"`
	Config string `json:"config"`
	// Offers are the streams that it can run, with those together that share a batch. Edition counts their changes.
	Offers   [][]string `json:"offers"`
	Edition  int        `json:"edition"`
	Reloaded bool       `json:"reloaded,omitempty"` // its config is new, so the others' may be about to follow
	Ready    bool       `json:"ready,omitempty"`    // it has read the table
	Leaving  bool       `json:"leaving,omitempty"`
	// Serial is of the table that it follows. Starting has the offers that it holds by it, and that have yet to start.
	Serial   uint64 `json:"serial"`
	Starting []int  `json:"starting,omitempty"`
	// Hears has the nodes that it has heard of late. With a route down, another node may not hear them all.
	Hears []string `json:"hears,omitempty"`
}

type peer struct {
	*beat
	heard    time.Time
	starting map[string]bool
	isCalled bool // the beat came through the store
}

// An id becomes a token of a subject.
var validID = regexp.MustCompile(`^\w{1,64}$`)

func parseBeat(text []byte) *peer {
	p := &peer{beat: &beat{}, starting: map[string]bool{}}
	err := json.Unmarshal(text, p.beat)
	if err != nil || !validID.MatchString(p.ID) || slices.Contains(slices.Concat(p.Offers...), "") {
		return nil
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(p.Starting))) {
		if i < 0 || i >= len(p.Offers) {
			return nil
		}
		for _, stream := range p.Offers[i] {
			p.starting[stream] = true
		}
	}
	return p
}

// receiveBeat takes this node's own beats too. While those come back, another's silence is the other's.
func (m *Member) receiveBeat(message *nats.Msg) {
	if p := parseBeat(message.Data); p != nil {
		m.hear(p)
	}
}

func (m *Member) hear(p *peer) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	p.heard = time.Now()
	last, known := m.peers[p.ID]
	if p.isCalled && known && !last.isCalled && p.heard.Sub(last.heard) <= callAfter {
		return // its beats come again
	}
	delete(m.missedCalls, p.ID)
	m.noteCalled(p, last)
	if p.ID == m.id && (!known || p.heard.Sub(last.heard) > freshFor) {
		m.listeningSince = p.heard
	}
	if known || len(m.peers) < maxNodes || p.ID == m.id {
		m.peers[p.ID] = p
	}
}

// listenedFor returns how long this node has heard all that the others said.
func (m *Member) listenedFor(now time.Time) time.Duration {
	if self := m.peers[m.id]; self == nil || now.Sub(self.heard) > freshFor {
		return 0
	}
	return now.Sub(m.listeningSince)
}

func (m *Member) heardOfLate(now time.Time) (ids []string) {
	for id, p := range m.peers {
		if id != m.id && now.Sub(p.heard) <= freshFor {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (m *Member) isHeardElsewhere(id string, now time.Time) bool {
	hearsIt := func(witness string) bool { return slices.Contains(m.peers[witness].Hears, id) }
	return slices.ContainsFunc(m.heardOfLate(now), hearsIt)
}

// liveMembers returns who belongs in the next table, or false if that cannot be told yet.
func (m *Member) liveMembers(now time.Time) (members map[string]*beat, sure bool) {
	listened, members := m.listenedFor(now), map[string]*beat{}
	if listened <= freshFor && !m.own.Leaving { // beats that were held up would pass for fresh ones
		return nil, false
	}
	for id := range m.table.Members {
		p := m.peers[id]
		isSilent := p == nil || now.Sub(p.heard) > deadAfter
		mayLive := isSilent && (m.missedCalls[id] < callsToMiss || m.isHeardElsewhere(id, now))
		if p == nil && listened <= deadAfter || mayLive {
			return nil, false
		}
	}
	for id, p := range m.peers {
		// A node that has left is no longer called, so its last answer does not say that it has.
		isCurrent := !p.isCalled || id == m.id
		switch silence := now.Sub(p.heard); {
		case min(silence, listened) > deadAfter:
			delete(m.peers, id)
		case !p.Leaving && (m.table.has(id) || p.Ready && isCurrent && silence <= freshFor):
			members[id] = p.beat
		}
	}
	return members, true
}

// Offered returns the streams that some node can run.
func (m *Member) Offered() map[string]bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	units := slices.Clone(m.own.Offers)
	for _, p := range m.peers {
		units = append(units, p.Offers...)
	}
	offered := map[string]bool{}
	for _, stream := range slices.Concat(units...) {
		offered[stream] = true
	}
	return offered
}
