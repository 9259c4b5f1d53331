package storage

import "sync/atomic"

// Counts say what a store has asked of servers.
type Counts struct{ Requests, Retries, ReadBytes int64 }

type counters struct{ requests, retries, readBytes atomic.Int64 }

// Counts returns those so far.
func (s *Store) Counts() Counts {
	return Counts{s.counters.requests.Load(), s.counters.retries.Load(), s.counters.readBytes.Load()}
}
