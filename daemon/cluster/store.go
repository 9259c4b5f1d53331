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

// errConflict means that another node has written first.
var errConflict = errors.New("the table has changed")

// store keeps the table in a bucket of JetStream's. It serves one goroutine.
type store struct {
	conn     *nats.Conn
	name     string
	key      string
	replicas int

	bucket   jetstream.KeyValue
	revision uint64 // that was last read or written
}

// newStore has the prefix in the key too, since a bucket's name cannot say where the prefix ends.
func newStore(conn *nats.Conn, options Options) store {
	name := strings.ReplaceAll(options.Prefix, ".", "_") + "-" + options.Name
	return store{conn: conn, name: name, key: "leases." + options.Prefix, replicas: options.Replicas}
}

// read returns an empty table if there is none, or none that makes sense.
func (s *store) read(ctx context.Context) (*table, error) {
	if s.bucket == nil {
		if err := s.open(ctx); err != nil {
			return nil, s.failure(err)
		}
	}
	stored, err := s.askLeader(ctx)
	if errors.Is(err, nats.ErrMsgNotFound) {
		s.revision = 0
		return &table{}, nil
	}
	if errors.Is(err, nats.ErrStreamNotFound) {
		s.bucket = nil
	}
	if err != nil {
		return nil, s.failure(err)
	}
	found := &table{}
	s.revision = stored.Sequence
	err = json.Unmarshal(stored.Data, found)
	if found.Version > tableVersion {
		return nil, fmt.Errorf("the leases have format %d, and this streamd knows only %d; upgrade it",
			found.Version, tableVersion)
	}
	if err != nil {
		found = &table{}
	}
	return found, nil
}

// askLeader stands in for the bucket's Get, which asks any replica, even one that froze a minute ago.
func (s *store) askLeader(ctx context.Context) (*nats.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	js, err := s.conn.JetStream()
	if err != nil {
		return nil, err
	}
	return js.GetLastMsg("KV_"+s.name, "$KV."+s.name+"."+s.key, nats.Context(ctx))
}

func (s *store) write(ctx context.Context, next *table) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	value, _ := json.Marshal(next) // strings and integers always encode
	if s.revision == 0 {
		s.revision, err = s.bucket.Create(ctx, s.key, value)
	} else {
		s.revision, err = s.bucket.Update(ctx, s.key, value, s.revision)
	}
	const wrongLastSequence, clusteredWrongLastSequence = 10071, 10164
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		return nil
	case refusal != nil && (refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == clusteredWrongLastSequence):
		return errConflict
	default:
		return s.failure(err)
	}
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

func (s *store) failure(cause error) error {
	switch {
	case !s.conn.IsConnected():
		cause = errors.New("NATS is unreachable")
	case errors.Is(cause, nats.ErrNoResponders), errors.Is(cause, jetstream.ErrJetStreamNotEnabled):
		cause = errors.New("JetStream does not answer; if this lasts, start nats-server with -js")
	case errors.Is(cause, context.DeadlineExceeded):
		cause = errors.New("JetStream does not answer; it needs more than half of its servers, " +
			"and this login needs $JS.API.> and $KV.>")
	}
	return fmt.Errorf("the bucket %s: %w", s.name, cause)
}
