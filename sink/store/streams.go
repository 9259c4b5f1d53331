package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	marksBytes    = 16 << 20
	usualReplicas = 3
	// duplicateWindow is how long the server knows a message that is sent again. Later, the readers do, by its seq.
	duplicateWindow = 2 * time.Minute
)

// errForeign is that of a stream that we must leave alone.
type errForeign struct{ error }

// makeStreams makes those that are missing. The first time, it also gives the results our limits. Doing that each time
// would have daemons with different limits change them back and forth.
func (w *Writer) makeStreams(ctx context.Context) error {
	names := w.names
	want := jetstream.StreamConfig{
		Name: names.ResultsStream(), Subjects: []string{names.Result(">"), names.Parts()}, AllowDirect: true,
		MaxAge: w.settings.Keep, MaxBytes: w.settings.bytes(), Duplicates: min(duplicateWindow, w.settings.Keep),
	}
	have, err := w.findOrMake(ctx, want)
	if err != nil {
		return err
	}
	if !w.hasSetLimits && (have.MaxAge != want.MaxAge || have.MaxBytes != want.MaxBytes) {
		slog.Info("changing the store's limits", "keep", want.MaxAge, "bytes", want.MaxBytes,
			"old_keep", have.MaxAge, "old_bytes", have.MaxBytes)
		have.MaxAge, have.MaxBytes, have.Duplicates = want.MaxAge, want.MaxBytes, want.Duplicates
		if _, err := w.js.UpdateStream(ctx, have); err != nil {
			return err
		}
	}
	w.hasSetLimits = true
	_, err = w.findOrMake(ctx, jetstream.StreamConfig{
		Name: names.MarksStream(), Subjects: []string{names.Finished("*", ">"), names.Ended(">"), names.Probe()},
		MaxMsgsPerSubject: 1, MaxBytes: marksBytes, Discard: jetstream.DiscardNew,
	})
	return err
}

func (w *Writer) findOrMake(ctx context.Context, config jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	stream, err := w.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config.Description, config.Replicas = wire.StoreDescription(), w.settings.Replicas
		if config.Replicas == 0 && w.conn.ConnectedClusterName() != "" {
			config.Replicas = usualReplicas
		}
		stream, err = w.js.CreateStream(ctx, config)
		if err != nil && config.Replicas > 1 {
			err = fmt.Errorf("making it on %d servers, which nats.store.replicas can lower: %w", config.Replicas, err)
		}
	}
	if err != nil {
		return config, err
	}
	config = stream.CachedInfo().Config
	if err := wire.CheckStoreFormat(config.Name, config.Description); err != nil {
		return config, errForeign{err}
	}
	return config, nil
}

// explain turns what the library reports into what an operator can act on.
func (w *Writer) explain(cause error) error {
	const serverIsFull, accountIsFull = 10047, 10002
	refusal, _ := errors.AsType[*jetstream.APIError](cause)
	switch {
	case !w.conn.IsConnected():
		return wire.ErrUnavailable
	case errors.Is(cause, nats.ErrNoResponders), errors.Is(cause, jetstream.ErrJetStreamNotEnabled),
		errors.Is(cause, jetstream.ErrJetStreamNotEnabledForAccount):
		return errors.New("the server has no JetStream for this login; start nats-server with -js, " +
			"or see in its log whether a full disk has turned that off")
	case errors.Is(cause, jetstream.ErrNoStreamResponse):
		return errors.New("JetStream is away, or the store's streams have been removed")
	case errors.Is(cause, context.DeadlineExceeded):
		return fmt.Errorf("JetStream does not answer; its disk may be full, it needs more than half of its servers, "+
			"and this login needs $JS.API.> and %s.>", w.names.Root())
	case refusal != nil && (refusal.ErrorCode == serverIsFull || refusal.ErrorCode == accountIsFull):
		return fmt.Errorf("the server has no room for %g GiB; lower nats.store.gib, or give JetStream more: %w",
			w.settings.GiB, cause)
	}
	return cause
}
