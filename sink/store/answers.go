package store

import (
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/secret"
)

// everyStream is taken to be starting until ExpectNoMore.
const everyStream = "*"

// answer tells the readers that find no store whether one is on its way.
func (w *Writer) answer() error {
	_, err := w.conn.Subscribe(w.names.Daemons(), func(request *nats.Msg) {
		text := ""
		if problem := w.Status().Problem; problem != nil {
			text = secret.Hide(problem.Error())
		}
		_ = request.Respond([]byte(text))
	})
	return err
}

// Expect names a stream that the daemon starts with. Until it has an event in the store, a reader does not take
// the end of its last run for the end.
func (w *Writer) Expect(stream string) {
	if w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.noteStarting(stream)
	}
}

// ExpectNoMore says that Expect has named them all.
func (w *Writer) ExpectNoMore() {
	if w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.noteStarted(everyStream)
	}
}

// noteStarting needs the mutex, as noteStarted does. Both fail only on a closed connection, which answers nobody.
func (w *Writer) noteStarting(stream string) {
	answer := func(request *nats.Msg) { _ = request.Respond(nil) }
	if len(w.starting) == 0 {
		w.anyStarting, _ = w.conn.Subscribe(w.names.AnyStarting(), answer)
	}
	w.starting[stream], _ = w.conn.Subscribe(w.names.Starting(stream), answer)
}

func (w *Writer) noteStarted(stream string) {
	if subscription := w.starting[stream]; subscription != nil {
		_ = subscription.Drain() // a question that is on its way gets an answer, or its reader would wait for one
		delete(w.starting, stream)
		if len(w.starting) == 0 {
			_ = w.anyStarting.Drain()
		}
	}
}
