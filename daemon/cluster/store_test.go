package cluster

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/test/testnats"
)

func TestTheStoreReadsFormat1AndLeavesALaterOneAlone(t *testing.T) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	s := newStore(conn, Options{Prefix: "streamd", Name: "site"})
	holding := func(value string) (*table, error) {
		if _, err := s.bucket.PutString(t.Context(), "leases.streamd", value); err != nil {
			t.Fatal(err)
		}
		if err := s.write(t.Context(), &table{}); !errors.Is(err, errConflict) {
			t.Errorf("a write over another's gave %v", err)
		}
		return s.read(t.Context())
	}
	if _, err := s.read(t.Context()); err != nil {
		t.Fatal(err)
	}
	const stored = `{"version":1,"serial":9,"members":{"ID":{"node":"a","leases":{"gate":7}}}}`
	if found, err := holding(stored); err != nil || found.leases()["gate"] != (lease{"ID", 7}) {
		t.Errorf("got %+v, %v", found, err)
	}
	if found, err := holding(`scribble`); err != nil || found.Serial != 0 {
		t.Errorf("got %+v, %v", found, err)
	}
	if _, err := holding(`{"version":2,"members":[]}`); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestClustersWhoseNamesRunTogetherKeepTheirOwnTables(t *testing.T) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	clusters := []Options{{Prefix: "a.b", Name: "c-d"}, {Prefix: "a_b", Name: "c-d"}, {Prefix: "a_b-c", Name: "d"}}
	for _, options := range clusters {
		s := newStore(conn, options)
		if found, err := s.read(t.Context()); err != nil || found.Serial != 0 {
			t.Fatalf("%+v found %+v, %v", options, found, err)
		}
		if err := s.write(t.Context(), &table{Serial: 1}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheStoreOutlivesTheLossOfItsValueAndOfItsBucket(t *testing.T) {
	conn := testnats.Connect(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	s := newStore(conn, Options{Prefix: "streamd", Name: "site"})
	js, err := conn.JetStream()
	if err != nil {
		t.Fatal(err)
	}
	for _, lose := range []func() error{
		func() error { return nil },
		func() error { return s.bucket.Delete(t.Context(), s.key) },
		func() error { return s.bucket.Purge(t.Context(), s.key) },
		func() error { return js.PurgeStream("KV_" + s.name) },
		func() error { return js.DeleteKeyValue(s.name) },
	} {
		if err := lose(); err != nil {
			t.Fatal(err)
		}
		testnats.Eventually(t, "the table is empty", func() bool {
			found, err := s.read(t.Context())
			return err == nil && found.Serial == 0
		})
		if err := s.write(t.Context(), &table{Serial: 1}); err != nil {
			t.Fatal(err)
		}
		if found, err := s.read(t.Context()); err != nil || found.Serial != 1 {
			t.Fatalf("got %+v, %v", found, err)
		}
	}
}
