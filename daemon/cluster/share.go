package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// unit is streams that stay together, since a batch in some node's config joins them.
type unit struct {
	name    string              // of one of them
	offered map[string][]string // by each member that could own it, which are those that offer the most of it
	weight  int
	owner   string
	since   uint64 // the oldest lease that its owner has on it, or 0
}

// share gives each unit an owner. It moves a unit only to even the members out, and then only if rebalance is set.
// Every node gets the same result from the same input.
func share(offers map[string][][]string, leases map[string]lease, rebalance bool) []*unit {
	units, held := unitsOf(offers), holdings{}
	for id := range offers {
		held[id] = &holding{id: id}
	}
	var free []*unit
	for _, u := range units {
		u.stay(leases)
		if u.owner == "" {
			free = append(free, u)
		} else {
			held[u.owner].take(u)
		}
	}
	// Those with the least choice go first, and then the large, which small ones can even out.
	slices.SortStableFunc(free, func(a, b *unit) int { return cmp.Or(len(a.offered)-len(b.offered), b.weight-a.weight) })
	for _, u := range free {
		held.lightest(u).take(u)
	}
	for _, h := range held {
		// The last to come is the first to go, so that a stream which has played for months stays put.
		// A since of 0 wraps to the end.
		slices.SortStableFunc(h.units, func(a, b *unit) int { return cmp.Compare(a.since-1, b.since-1) })
	}
	for rebalance {
		rebalance = held.moveOne()
	}
	return units
}

func unitsOf(offers map[string][][]string) []*unit {
	parents := map[string]string{}
	root := func(stream string) string {
		for parents[stream] != "" {
			parents[stream] = cmp.Or(parents[parents[stream]], parents[stream])
			stream = parents[stream]
		}
		return stream
	}
	for _, offer := range offers {
		for _, together := range offer {
			for _, stream := range together {
				if a, b := root(together[0]), root(stream); a != b {
					parents[max(a, b)] = min(a, b)
				}
			}
		}
	}
	named := map[string]*unit{}
	for id, offer := range offers {
		for _, stream := range slices.Concat(offer...) {
			name := root(stream)
			u := cmp.Or(named[name], &unit{name: name, offered: map[string][]string{}})
			u.offered[id] = append(u.offered[id], stream)
			u.weight = max(u.weight, len(u.offered[id]))
			named[name] = u
		}
	}
	units := slices.SortedFunc(maps.Values(named), func(a, b *unit) int { return cmp.Compare(a.name, b.name) })
	for _, u := range units {
		maps.DeleteFunc(u.offered, func(_ string, streams []string) bool { return len(streams) < u.weight })
	}
	return units
}

// stay leaves a unit with the member that holds the most of it, if that one still may.
func (u *unit) stay(leases map[string]lease) {
	most := 0
	for _, id := range slices.Sorted(maps.Keys(u.offered)) {
		var numbers []uint64
		for _, stream := range u.offered[id] {
			if leases[stream].owner == id {
				numbers = append(numbers, leases[stream].number)
			}
		}
		if len(numbers) > most {
			u.owner, u.since = id, slices.Min(numbers)
			most = len(numbers)
		}
	}
}

type holding struct {
	id    string
	units []*unit
	load  int
}

func (h *holding) take(u *unit) {
	u.owner = h.id
	h.units = append(h.units, u)
	h.load += u.weight
}

func byLoad(a, b *holding) int { return cmp.Or(a.load-b.load, cmp.Compare(a.id, b.id)) }

type holdings map[string]*holding

func (held holdings) lightest(u *unit) (best *holding) {
	for id := range u.offered {
		if best == nil || byLoad(held[id], best) < 0 {
			best = held[id]
		}
	}
	return best
}

// moveOne makes a move that brings two members closer, from the heaviest that has one.
func (held holdings) moveOne() bool {
	for _, from := range slices.Backward(slices.SortedFunc(maps.Values(held), byLoad)) {
		for i, u := range slices.Backward(from.units) {
			if to := held.lightest(u); from.load-to.load > u.weight {
				from.units = slices.Delete(from.units, i, i+1)
				from.load -= u.weight
				to.take(u)
				return true
			}
		}
	}
	return false
}
