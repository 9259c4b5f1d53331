package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	storeTimeout  = 2 * time.Second
	retryInterval = 100 * time.Millisecond
	// A server with JetStream may be waiting for its first daemon, and one without may be a daemon that is starting.
	firstDaemonPatience, jetStreamPatience = 10 * time.Second, 500 * time.Millisecond
)

// store reads the streams that a daemon's nats.store has made. Its methods try once.
type store struct {
	wire.StoreNames
	conn           *nats.Conn
	js             jetstream.JetStream
	results, marks jetstream.Stream
	warnings       rate.Sometimes
}

// lasting is an error that trying again does not mend.
type lasting struct{ error }

// retry does work until it succeeds, or fails with a lasting error.
func (s *store) retry(ctx context.Context, work func() error) error {
	for {
		err := wire.ErrUnavailable
		if s.conn.IsConnected() {
			err = work()
		}
		switch final, isLasting := errors.AsType[lasting](err); {
		case err == nil:
			return nil
		case isLasting:
			return final
		case s.conn.IsClosed():
			return ErrClosed
		case ctx.Err() != nil:
			return ctx.Err()
		}
		s.warnings.Do(func() { slog.Warn("waiting for streamd's store", "cause", err) })
		grace.Sleep(ctx, retryInterval)
	}
}

// open waits for a store that a daemon is still opening.
func (s *store) open(ctx context.Context) (err error) {
	if s.js, err = jetstream.New(s.conn); err != nil {
		return err
	}
	start := time.Now()
	return s.retry(ctx, func() (err error) {
		asking, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		if s.results, err = s.js.Stream(asking, s.ResultsStream()); err == nil {
			s.marks, err = s.js.Stream(asking, s.MarksStream())
		}
		patience := jetStreamPatience
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			patience = firstDaemonPatience
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("JetStream does not answer; a durable needs $JS.API.> and %s.>", s.Root())
			if time.Since(start) > firstDaemonPatience {
				return lasting{err}
			}
			return err
		case !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, jetstream.ErrJetStreamNotEnabled) &&
			!errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
			return err
		}
		switch problem, isThere := s.ask(ctx, s.Daemons()); {
		case time.Since(start) < patience, isThere && problem == "":
			return err
		case isThere:
			return lasting{fmt.Errorf("the daemon cannot open its store: %.1000s", problem)}
		default:
			return lasting{fmt.Errorf("a durable reads the store, and there is none for the prefix %s; "+
				"set nats.store in the daemon's config", string(s.StoreNames))}
		}
	})
}

// ask returns the answer on a subject, if anybody gives one.
func (s *store) ask(ctx context.Context, subject string) (answer string, isThere bool) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	reply, err := s.conn.RequestWithContext(ctx, subject, nil)
	if err != nil {
		return "", false
	}
	return string(reply.Data), true
}

// extent returns the first and the last position that are kept.
func (s *store) extent(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	info, err := s.results.Info(ctx)
	if err != nil {
		return 0, 0, err
	}
	if err := wire.CheckStoreFormat(s.ResultsStream(), info.Config.Description); err != nil {
		return 0, 0, lasting{err}
	}
	return max(info.State.FirstSeq, 1), info.State.LastSeq, nil
}

// get returns the message at a position, or with a pattern the first from there that matches. It is nil if none does.
func get(ctx context.Context, stream jetstream.Stream, from uint64, pattern string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return orNil(stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(pattern)))
}

func getLast(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return orNil(stream.GetLastMsgForSubject(ctx, subject))
}

func orNil(stored *jetstream.RawStreamMsg, err error) (*jetstream.RawStreamMsg, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return stored, err
}

// live returns a stored message as it was published.
func (s *store) live(stored *jetstream.RawStreamMsg) *nats.Msg {
	subject := string(s.StoreNames) + "." + strings.TrimPrefix(stored.Subject, s.Result(""))
	return &nats.Msg{Subject: subject, Header: stored.Header, Data: stored.Data}
}

// join gives a message the body that is kept in parts, and reports whether they are all still there.
func (s *store) join(ctx context.Context, message *nats.Msg) (isWhole bool, err error) {
	if message.Header.Get(wire.HeaderParts) == "" {
		return true, nil
	}
	var positions []uint64
	_ = json.Unmarshal(message.Data, &positions) // what a malformed list leads to is refused below, or when it is decoded
	var body []byte
	for _, position := range positions {
		part, err := get(ctx, s.results, position, "")
		if err == nil && part == nil {
			return false, s.confirmRemoved(ctx, position)
		}
		if err != nil || part.Subject != s.Parts() || len(body) > wire.MaxBody {
			return false, err
		}
		body = append(body, part.Data...)
	}
	message.Data = body
	return true, nil
}

// confirmRemoved asks the leader, since the server that has not found a message may only be behind it.
func (s *store) confirmRemoved(ctx context.Context, position uint64) error {
	first, _, err := s.extent(ctx)
	if err == nil && position >= first {
		err = fmt.Errorf("the part at position %d is missing", position)
	}
	return err
}

// storedMark has the subject that it is about, with no prefix, and its own position among the marks.
type storedMark struct {
	wire.Mark
	subject  string
	revision uint64
}

// readMarks returns those below a subject that ends in a dot, the oldest first.
func (s *store) readMarks(ctx context.Context, below string) (marks []storedMark, err error) {
	for from := uint64(1); ; {
		stored, err := get(ctx, s.marks, from, below+">")
		if stored == nil {
			return marks, err
		}
		mark := storedMark{subject: strings.TrimPrefix(stored.Subject, below), revision: stored.Sequence}
		if err := json.Unmarshal(stored.Data, &mark.Mark); err != nil {
			return nil, lasting{fmt.Errorf("the mark on %s is malformed: %w", stored.Subject, err)}
		}
		marks = append(marks, mark)
		from = stored.Sequence + 1
	}
}

// writeMark replaces the mark that has a revision, and returns the new one. That is 0 if another mark is there.
func (s *store) writeMark(ctx context.Context, subject string, mark wire.Mark, revision uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	text, _ := json.Marshal(mark) // strings and integers always encode
	header := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}}
	ack, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: header, Data: text})
	if err == nil {
		return ack.Sequence, nil
	}
	const wrongLastSequence, clusteredWrongLastSequence = 10071, 10164
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	if refusal != nil && (refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == clusteredWrongLastSequence) {
		return 0, nil
	}
	return 0, err
}
