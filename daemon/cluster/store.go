package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A request that meets an election is never answered, so asking again is sooner than waiting.
	storeTimeout  = time.Second
	bucketBytes   = 8 << 20 // some accounts demand a limit
	usualReplicas = 3
)

// store keeps the table in a bucket of JetStream's, which it makes. It serves one goroutine.
type store struct {
	keys
	key      string
	replicas int

	bucket   jetstream.KeyValue
	revision uint64 // that was last read or written
}

// newStore has the prefix in the key too, since a bucket's name cannot say where the prefix ends.
func newStore(conn *nats.Conn, options Options) store {
	name := strings.ReplaceAll(options.Prefix, ".", "_") + "-" + options.Name
	return store{keys: keys{conn, name}, key: "leases." + options.Prefix, replicas: options.Replicas}
}

// read returns an empty table if there is none, or none that makes sense.
func (s *store) read(ctx context.Context) (*table, error) {
	if s.bucket == nil {
		if err := s.open(ctx); err != nil {
			return nil, s.failure(err)
		}
	}
	value, revision, err := s.get(ctx, s.key)
	if errors.Is(err, nats.ErrStreamNotFound) {
		s.bucket = nil
	}
	if err != nil {
		return nil, s.failure(err)
	}
	found := &table{}
	s.revision = revision
	err = json.Unmarshal(value, found)
	if found.Version > tableVersion {
		return nil, fmt.Errorf("the leases have format %d, and this streamd knows only %d; upgrade it",
			found.Version, tableVersion)
	}
	if err != nil {
		found = &table{}
	}
	return found, nil
}

func (s *store) write(ctx context.Context, next *table) (err error) {
	value, _ := json.Marshal(next) // strings and integers always encode
	s.revision, err = s.update(ctx, s.key, value, s.revision)
	if err != nil {
		return s.failure(err)
	}
	return nil
}

func (s *store) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*storeTimeout)
	defer cancel()
	js, err := jetstream.New(s.conn)
	if err != nil {
		return err
	}
	bucket, err := js.KeyValue(ctx, s.name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		settings := jetstream.KeyValueConfig{
			Bucket: s.name, Description: "streamd's members and leases", MaxBytes: bucketBytes, Replicas: s.replicas,
		}
		if s.replicas == 0 && s.conn.ConnectedClusterName() != "" {
			settings.Replicas = usualReplicas
		}
		bucket, err = js.CreateKeyValue(ctx, settings)
		if err != nil && settings.Replicas > 1 {
			err = fmt.Errorf("making it on %d servers, which cluster.replicas can lower: %w", settings.Replicas, err)
		}
	}
	if err == nil {
		s.bucket = bucket
	}
	return err
}
