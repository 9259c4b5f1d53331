package client

import (
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	maxSubjects = 1 << 17
	maxRuns     = 4
)

func number(message *nats.Msg, header string) (value uint64, ok bool) {
	value, err := strconv.ParseUint(message.Header.Get(header), 10, 63)
	return value, err == nil
}

// position is how far one run's messages have come, by which a reader knows what it has missed.
type position struct {
	run  string
	next uint64
}

// advance notes a message, and returns how many are missing before it.
func (p *position) advance(seq uint64) (missing uint64) {
	missing = max(seq, p.next) - p.next
	p.next = max(p.next, seq+1)
	return missing
}

// history is what has been heard on one subject.
type history struct {
	lease uint64 // the newest
	runs  []*position
}

// isSuperseded reports whether a message is from a daemon whose stream another has taken over.
func (h *history) isSuperseded(message *nats.Msg) bool {
	lease, hasLease := number(message, wire.HeaderLease)
	if hasLease {
		h.lease = max(h.lease, lease)
	}
	return hasLease && lease < h.lease
}

func (h *history) find(run string) *position {
	if i := slices.IndexFunc(h.runs, func(p *position) bool { return p.run == run }); i >= 0 {
		return h.runs[i]
	}
	return nil
}

// position takes nothing before the subject's first message for missed. A later run is due from its start.
func (h *history) position(run string, seq uint64) *position {
	if known := h.find(run); known != nil {
		return known
	}
	fresh := &position{run: run}
	if len(h.runs) == 0 {
		fresh.next = seq
	}
	h.runs = append(h.runs[max(len(h.runs)+1-maxRuns, 0):], fresh)
	return fresh
}

type histories map[string]*history

func (h histories) of(subject string) *history {
	if h[subject] != nil {
		return h[subject]
	}
	for other := range h {
		if len(h) < maxSubjects {
			break
		}
		delete(h, other)
	}
	h[subject] = &history{}
	return h[subject]
}
