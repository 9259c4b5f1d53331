package store

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/grace"
)

const (
	// readersSilence outlasts the pause between two of a waiting reader's looks at the store.
	readersSilence = time.Second
	// readersPatience is how long the readers may stay at the same messages.
	readersPatience = 5 * time.Minute
)

// Linger returns once a daemon whose work is over may end, or when ctx does.
func (w *Writer) Linger(ctx context.Context) {
	w.drain(ctx)
	if w != nil && w.disk != nil {
		w.awaitReaders(ctx)
	}
}

// awaitReaders keeps the embedded server there for the durable readers that are still at work.
func (w *Writer) awaitReaders(ctx context.Context) {
	answers, err := w.conn.SubscribeSync(w.conn.NewInbox())
	if err != nil {
		return
	}
	defer func() { _ = answers.Unsubscribe() }()
	positions := map[string]string{}
	heard, moved := time.Now(), time.Now()
	for ctx.Err() == nil && time.Since(heard) < readersSilence && time.Since(moved) < readersPatience {
		_ = w.conn.PublishRequest(w.names.Readers(), answers.Subject, nil) // a failure is silence
		grace.Sleep(ctx, 100*time.Millisecond)
		for {
			answer, err := answers.NextMsg(time.Millisecond)
			if errors.Is(err, nats.ErrNoResponders) {
				return
			}
			if err != nil {
				break
			}
			if len(positions) == 0 {
				slog.Info("waiting for the durable readers to catch up")
			}
			heard = time.Now()
			if name, position, _ := strings.Cut(string(answer.Data), " "); positions[name] != position {
				positions[name], moved = position, heard
			}
		}
	}
}
