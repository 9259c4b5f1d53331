package cluster

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/stages/motion"
	"github.com/streamd-io/streamd/test/testnats"
)

func openStore(t *testing.T) *store {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	s := newStore(conn, Options{Prefix: "streamd", Name: "site"})
	if _, err := s.read(t.Context()); err != nil {
		t.Fatal(err)
	}
	return &s
}

// A daemon of the first release wrote this value.
const releasedTable = `{"version":1,"serial":1798618278637356,"members":{"IRCMUI7BVBY5IOTHXYJ73P32TO":{` +
	`"node":"b","leases":{"s":1798618278637356}},"XLTGMQ6SRDJX4G75PNEQIAO735":{"node":"a","leas` +
	`es":{"cam":1798618276082558,"e":1798618276082558}}}}`

func TestTheLeasesOfTheFirstReleaseOpenWholeAndAreWrittenAlike(t *testing.T) {
	s := openStore(t)
	if _, err := s.bucket.PutString(t.Context(), "leases.streamd", releasedTable); err != nil {
		t.Fatal(err)
	}
	found, err := s.read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	members := map[string]*beat{}
	for id, entry := range found.Members {
		members[id] = &beat{Node: entry.Node, Offers: [][]string{{"s"}, {"e"}, {"cam"}}}
	}
	if next := found.next(members, true, false, time.Now()); !maps.Equal(next.leases(), found.leases()) {
		t.Errorf("the leases %v became %v", found.leases(), next.leases())
	}
	if err := s.write(t.Context(), found); err != nil {
		t.Fatal(err)
	}
	if text, _, err := s.get(t.Context(), s.key); err != nil || string(text) != releasedTable {
		t.Errorf("got %s, %v", text, err)
	}
}

const storedRecord = `{"version":1,"owner":"A","lease":7,"settings":"s","content":"c","outputs":{"":{"next":99,` +
	`"played_ns":5,"motion":{"passed_ns":4,"held_until_ns":3,"clocks_from_ns":2}}},"lap_ns":1,"damaged":true,` +
	`"keyframe":{"index":1,"played_ns":2,"ticks":3,"sum":4},"ended":true,"held":true}`

func TestABookmarkOfFormat1OpensWholeAndALaterOneIsLeftAlone(t *testing.T) {
	position := chain.Position{Next: 99, Played: 5, Motion: motion.Memory{Passed: 4, HeldUntil: 3, ClocksFrom: 2}}
	bookmark := pipeline.Bookmark{Outputs: map[string]chain.Position{"": position}, Lap: 1, Damaged: true, Ended: true}
	bookmark.Keyframe = &ingest.Keyframe{Index: 1, Played: 2, Ticks: 3, Sum: 4}
	want := record{1, "A", 7, Mark{"s", "c", bookmark, true}}
	if found, err := parseRecord([]byte(storedRecord)); err != nil || !reflect.DeepEqual(found, want) {
		t.Errorf("got %+v, %v", found, err)
	}
	_, err := parseRecord([]byte(`{"version":2,"outputs":[]}`))
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestAClaimWaitsForALiveOwnerAndEndsThatOfALostOne(t *testing.T) {
	s := openStore(t)
	claim := func(id string, lease uint64, patience time.Duration, alive ...string) (*Claim, Mark, error) {
		m := &Member{id: id, keys: s.keys, options: Options{Prefix: "streamd"}}
		m.table = &table{Members: map[string]entry{}}
		for _, other := range alive {
			m.table.Members[other] = entry{}
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return m.Claim(ctx, "film", func() uint64 { return lease }, func(found Mark) Mark { return found })
	}
	const aWhile = 5 * pollInterval
	a, _, err := claim("a", 1, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 { // the second time with its key lost
		err := errors.Join(s.purge(t.Context(), "files.>"), a.Save(t.Context(), Mark{Content: "a", Held: true}))
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := claim("b", 2, aWhile, "a"); err == nil {
		t.Error("it was taken from an owner that still plays")
	}
	b, mark, err := claim("b", 2, time.Minute)
	if err != nil || mark.Content != "a" {
		t.Fatalf("got %+v, %v", mark, err)
	}
	if err := b.Save(t.Context(), Mark{Content: "b"}); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := a.Save(t.Context(), Mark{}); !errors.Is(err, ErrSuperseded) {
			t.Errorf("the lost owner's write gave %v", err)
		}
	}
	if _, _, err := claim("a", 1, aWhile); err == nil {
		t.Error("it was taken under an older lease")
	}
	if _, mark, err := claim("c", 3, time.Minute, "b"); err != nil || mark.Content != "b" {
		t.Errorf("got %+v, %v", mark, err)
	}
}

func TestASilentNodeStaysUntilItHasMissedItsCalls(t *testing.T) {
	now := time.Now()
	m := &Member{id: "a", listeningSince: now.Add(-time.Hour), missedCalls: map[string]int{"b": callsToMiss - 1}}
	m.table = &table{Members: map[string]entry{"a": {}, "b": {}}}
	m.peers = map[string]*peer{"a": {beat: &beat{}, heard: now}}
	if members, sure := m.liveMembers(now); sure {
		t.Errorf("it would leave only %v", members)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(storedRecord))
	f.Add([]byte(`{"version":1,"ended":true,"outputs":3}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if found, err := parseRecord(text); found.Version > recordVersion || err != nil && found.Ended {
			t.Errorf("got %+v, %v", found, err)
		}
	})
}
