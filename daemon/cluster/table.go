package cluster

import (
	"maps"
	"time"
)

const tableVersion = 1

// table is the one value in a cluster's bucket. Any node may write the next, if the revision is still the one that it
// read. NATS 2.9 can take two such writes at once; the later serial's writer then finds an older table, and writes
// again. Nothing is watched, which would take a consumer and its slow recovery, and a move changes both owners at once.
type table struct {
	Version int `json:"version"`
	// Serial grows with each write. It follows the clock too, so it still grows after the store has been lost.
	Serial  uint64           `json:"serial"`
	Members map[string]entry `json:"members"` // by id
}

type entry struct {
	Node string `json:"node"`
	// Leases has the serial at which each of its streams was taken. A lease lasts for as long as its owner beats.
	Leases map[string]uint64 `json:"leases"`
}

type lease struct {
	owner  string
	number uint64
}

func (t *table) has(id string) bool {
	_, isMember := t.Members[id]
	return isMember
}

func (t *table) leases() map[string]lease {
	all := map[string]lease{}
	for id, entry := range t.Members {
		for stream, number := range entry.Leases {
			all[stream] = lease{id, number}
		}
	}
	return all
}

// next returns the table in which the members have their shares. With renew, no lease keeps its number.
func (t *table) next(members map[string]*beat, rebalance, renew bool, now time.Time) *table {
	next := &table{Version: tableVersion, Serial: max(t.Serial+1, uint64(now.UnixMicro())), Members: map[string]entry{}}
	offers := map[string][][]string{}
	for id, member := range members {
		next.Members[id] = entry{member.Node, map[string]uint64{}}
		offers[id] = member.Offers
	}
	for _, u := range share(offers, t.leases(), rebalance) {
		for _, stream := range u.offered[u.owner] {
			number := t.Members[u.owner].Leases[stream]
			if number == 0 || renew {
				number = next.Serial
			}
			next.Members[u.owner].Leases[stream] = number
		}
	}
	return next
}

func (t *table) isLike(other *table) bool {
	return maps.EqualFunc(t.Members, other.Members, func(a, b entry) bool { return maps.Equal(a.Leases, b.Leases) })
}
