package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func singles(count int) (offers [][]string) {
	for i := range count {
		offers = append(offers, []string{fmt.Sprint("s", i)})
	}
	return offers
}

func moves(before, after *table) (moved map[string]lease) {
	moved, was := after.leases(), before.leases()
	maps.DeleteFunc(moved, func(stream string, now lease) bool { return was[stream] == now })
	return moved
}

func TestAJoiningNodeTakesItsShareAndTheRestStayPut(t *testing.T) {
	for _, count := range []int{1, 7, 200, 4096} {
		current, members := &table{}, map[string]*beat{}
		for nodes := 1; nodes <= 6; nodes++ {
			id := fmt.Sprint(7 * nodes % 10)
			members[id] = &beat{Offers: singles(count)}
			next := current.next(members, true, false, time.Time{}.AddDate(2000, 0, 0))
			for stream, now := range moves(current, next) {
				if now.owner != id || now.number <= current.Serial {
					t.Fatalf("as %s joined, %s went to %+v", id, stream, now)
				}
			}
			for _, entry := range next.Members {
				if held := len(entry.Leases); held < count/nodes || held > (count+nodes-1)/nodes {
					t.Fatalf("one of %d nodes has %d of %d streams", nodes, held, count)
				}
			}
			current = next
		}
		delete(members, "7")
		for stream := range moves(current, current.next(members, true, false, time.Now())) {
			if current.Members["7"].Leases[stream] == 0 {
				t.Fatalf("%s moved, though its node stayed", stream)
			}
		}
	}
}

// Nodes come and go, with labels and with configs that batch the streams in different ways.
func TestAnyHistoryKeepsTheRules(t *testing.T) {
	random, current, members := rand.New(rand.NewPCG(1, 2)), &table{}, map[string]*beat{}
	newest := map[string]uint64{}
	for range 3000 {
		id := fmt.Sprint(random.IntN(5))
		delete(members, id)
		if random.IntN(4) > 0 {
			members[id] = &beat{}
			for together := range slices.Chunk(slices.Concat(singles(12)...), 1+random.IntN(3)) {
				if random.IntN(4) > 0 {
					members[id].Offers = append(members[id].Offers, together)
				}
			}
		}
		next := current.next(members, true, false, time.Unix(1, 0))
		again := current.next(members, true, false, time.Unix(1, 0))
		if !next.next(members, true, false, time.Now()).isLike(next) || !again.isLike(next) {
			t.Fatalf("it does not settle on one result for %+v", next)
		}
		leases, held := next.leases(), 0
		for id, member := range members {
			held += len(next.Members[id].Leases)
			runs := 0
			for _, together := range member.Offers {
				for _, stream := range together {
					if a, b := leases[together[0]], leases[stream]; (a.owner == id) != (b.owner == id) {
						t.Fatalf("the batch %v of %s is split: %+v", together, id, next)
					}
					if leases[stream].owner == id {
						runs++
					}
				}
			}
			if runs != len(next.Members[id].Leases) {
				t.Fatalf("%s has a stream that it does not offer", id)
			}
		}
		if held != len(leases) {
			t.Fatalf("a stream has two owners: %+v", next)
		}
		for stream, now := range moves(current, next) {
			if now.number <= newest[stream] {
				t.Fatalf("the lease of %s went from %d to %d", stream, newest[stream], now.number)
			}
			newest[stream] = now.number
		}
		current = next
	}
}

func TestThoseWithTheLeastChoiceArePlacedFirst(t *testing.T) {
	members := map[string]*beat{"a": {Offers: singles(6)}, "b": {Offers: singles(3)}}
	next := (&table{}).next(members, false, false, time.Now())
	got := fmt.Sprint(slices.Sorted(maps.Keys(next.Members["b"].Leases)))
	if got != "[s0 s1 s2]" || len(next.leases()) != 6 {
		t.Errorf("got %+v", next)
	}
}

func FuzzBeat(f *testing.F) {
	f.Add([]byte(`{"id": "A", "offers": [["a", "b"], ["b", "c"], [], ["a", "a"]], "starting": [1, 1]}`))
	f.Add([]byte(`{"id": "A.*", "offers": [[""]], "starting": [-1]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if p := parseBeat(text); p != nil {
			next := (&table{}).next(map[string]*beat{p.ID: p.beat}, true, false, time.Now())
			for _, stream := range slices.Concat(p.Offers...) {
				if next.Members[p.ID].Leases[stream] == 0 {
					t.Errorf("the only node does not get %q", stream)
				}
			}
		}
	})
}
