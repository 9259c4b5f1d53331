// Package store keeps detections and events in JetStream, for durable readers. It is not for other programs.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// patience is how long the server has to acknowledge a write.
	patience      = 5 * time.Second
	retryInterval = 250 * time.Millisecond
	checkInterval = 5 * time.Second
	// lastChance is how long a daemon that stops still waits for the store.
	lastChance = 1500 * time.Millisecond
)

// Disk is the folder of the embedded server.
type Disk interface {
	// CheckRoom returns an error unless so many bytes can be written.
	CheckRoom(bytes int) error
	// Restart starts JetStream, anew if it has run before. That alone makes it write again after an error.
	Restart() error
}

// Writer writes each stream's results and events in order, and tries each until the store has it.
// A nil Writer keeps nothing.
type Writer struct {
	names    wire.StoreNames
	settings Settings
	conn     *nats.Conn
	js       jetstream.JetStream
	disk     Disk // nil with an outside server
	id       string
	ctx      context.Context
	cancel   func()
	working  sync.WaitGroup

	folders      []string // for leftovers
	abandoning   sync.Once
	hasSetLimits bool
	dropLog      rate.Sometimes

	mutex       sync.Mutex
	opened      bool                          // the streams are there, and no write has failed since
	logged      time.Time                     // the problem
	lanes       map[string]*lane              // by stream
	starting    map[string]*nats.Subscription // by stream
	anyStarting *nats.Subscription            // while there are any
	count       uint64
	bytes       int
	status      Status
}

// Status is what a Writer has done, in messages.
type Status struct {
	Written, Dropped, Waiting int64
	Problem                   error
}

// Open starts a Writer on a connection that is its own from then on. Only a store that it must leave alone is an
// error: any other trouble is a problem that may pass, and cameras play meanwhile.
func Open(conn *nats.Conn, prefix string, settings Settings, disk Disk) (*Writer, error) {
	w := &Writer{
		names: wire.StoreNames(prefix), settings: settings, conn: conn, disk: disk, id: rand.Text()[:16],
		lanes: map[string]*lane{}, starting: map[string]*nats.Subscription{},
	}
	w.dropLog.Interval = time.Minute
	var err error
	if w.js, err = jetstream.New(conn); err == nil {
		err = w.answer()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	w.noteStarting(everyStream)
	w.ctx, w.cancel = context.WithCancel(context.Background())
	first := make(chan error, 1)
	w.working.Go(func() { w.watch(first) })
	select {
	case err := <-first:
		if errors.As(err, &errForeign{}) {
			w.Close()
			return nil, err
		}
	case <-time.After(time.Second): // a large store takes a while to recover from a crash
	}
	return w, nil
}

func (w *Writer) isOpen() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.opened
}

// watch opens the store, and does so again after each failure. It tells how the first attempt went.
func (w *Writer) watch(first chan<- error) {
	first <- w.open()
	for checked := time.Now(); ; {
		grace.Sleep(w.ctx, retryInterval)
		switch {
		case w.ctx.Err() != nil:
			return
		case !w.isOpen():
			if w.open() != nil {
				grace.Sleep(w.ctx, 3*retryInterval)
			}
		case time.Since(checked) > checkInterval || w.isIdleWithProblem():
			checked = time.Now()
			w.probe()
		}
	}
}

func (w *Writer) open() (err error) {
	defer func() { w.noteOpening(err) }()
	if w.disk != nil {
		if err := w.disk.Restart(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	if err := w.makeStreams(ctx); err != nil {
		return w.explain(err)
	}
	return nil
}

func (w *Writer) noteOpening(err error) {
	w.mutex.Lock()
	w.opened = err == nil
	w.mutex.Unlock()
	if err != nil {
		w.setProblem(err)
	}
}

// probe finds the trouble that no result meets: while there are none, or if only the readers' marks cannot be written.
func (w *Writer) probe() {
	_, err := w.publishOr(&nats.Msg{Subject: w.names.Probe()}, w.mendMarks)
	if err == nil && w.isIdleWithProblem() {
		w.setProblem(nil)
	}
}

// mendMarks lets results go on while an outside server elects a leader for the marks, since a stop would lose those
// that wait. Marks that have been removed look the same, and are made again.
func (w *Writer) mendMarks(cause error) {
	if w.disk != nil || !errors.Is(cause, jetstream.ErrNoStreamResponse) {
		w.reopen(cause)
		return
	}
	w.setProblem(w.explain(cause))
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	if err := w.makeStreams(ctx); errors.As(err, &errForeign{}) {
		w.reopen(err)
	}
}

// reopen holds all writes until the store has been opened again.
func (w *Writer) reopen(cause error) { w.noteOpening(w.explain(cause)) }

func (w *Writer) isIdleWithProblem() bool {
	status := w.Status()
	return status.Problem != nil && status.Waiting == 0
}

var errNotOpen = errors.New("the store is not open")

// publish writes once, and returns the position. A failure becomes the problem, unless the message itself is at fault.
func (w *Writer) publish(message *nats.Msg) (position uint64, err error) {
	return w.publishOr(message, w.reopen)
}

func (w *Writer) publishOr(message *nats.Msg, onFailure func(error)) (position uint64, err error) {
	if !w.isOpen() {
		return 0, errNotOpen
	}
	if w.disk != nil {
		if err := w.disk.CheckRoom(len(message.Data)); err != nil {
			w.setProblem(err)
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	ack, err := w.js.PublishMsg(ctx, message)
	if err == nil {
		return ack.Sequence, nil
	}
	if !isTooLarge(err) {
		onFailure(err)
	}
	return 0, err
}

func isTooLarge(err error) bool {
	const overStreamLimit = 10054
	refusal, isRefusal := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, nats.ErrMaxPayload) || isRefusal && refusal.ErrorCode == overStreamLimit
}

func (w *Writer) setProblem(problem error) {
	if w.ctx.Err() != nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	before := w.status.Problem
	w.status.Problem = problem
	switch {
	case problem == nil && before != nil:
		slog.Info("the store works again", "dropped_so_far", w.status.Dropped)
	case problem == nil:
	case before == nil || before.Error() != problem.Error() || time.Since(w.logged) > time.Minute:
		w.logged = time.Now()
		slog.Error("the store cannot be written; files wait for it, and cameras play on", "cause", problem)
	}
}

// Status returns its counts, and why it cannot write if it cannot.
func (w *Writer) Status() Status {
	if w == nil {
		return Status{}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.status
}

// drain waits until the store has every message, or until ctx ends.
func (w *Writer) drain(ctx context.Context) {
	for w.Status().Waiting > 0 && ctx.Err() == nil {
		grace.Sleep(ctx, 5*time.Millisecond)
	}
}

// Close gives the messages that still wait a last chance, leaves the rest for the next start, and disconnects.
func (w *Writer) Close() {
	if w == nil {
		return
	}
	ctx, cancel := context.WithTimeout(w.ctx, lastChance)
	defer cancel()
	w.drain(ctx)
	w.Abandon()
	w.working.Wait()
	w.conn.Close()
}
