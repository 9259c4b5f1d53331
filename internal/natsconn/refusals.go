package natsconn

import (
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// memory is how long a refused message is told of.
	memory        = 10 * time.Second
	maxRemembered = 1024
)

var (
	publishRefusal   = regexp.MustCompile(`Publish to "(\S+)"`)
	subscribeRefusal = regexp.MustCompile(`Subscription to "(\S+)"(?: using queue "(\S+)")?`)
)

type subscription struct{ subject, queue string }

// refusals is what the server's permissions have forbidden on one connection.
type refusals struct {
	mutex         sync.Mutex
	watched       map[string]*watched  // the subjects of the messages that wait for a receipt
	messages      map[string]time.Time // when each subject was last refused
	subscriptions map[subscription]int // how often, on this socket
}

type watched struct{ waiting, refused int }

func newRefusals() *refusals {
	return &refusals{
		watched: map[string]*watched{}, messages: map[string]time.Time{}, subscriptions: map[subscription]int{},
	}
}

// note takes the text of an error of the server's.
func (r *refusals) note(text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if match := subscribeRefusal.FindStringSubmatch(text); match != nil {
		r.subscriptions[subscription{match[1], match[2]}]++
	} else if match := publishRefusal.FindStringSubmatch(text); match != nil {
		if w := r.watched[match[1]]; w != nil {
			w.refused++
		}
		if len(r.messages) == maxRemembered {
			clear(r.messages) // what is still refused comes back
		}
		r.messages[match[1]] = time.Now()
	}
}

// watch returns a function, to be called once, that reports whether a message on a subject has been refused since.
func (r *refusals) watch(subject string) (wasRefused func() bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	w := r.watched[subject]
	if w == nil {
		w = &watched{}
		r.watched[subject] = w
	}
	w.waiting++
	before := w.refused
	return func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		w.waiting--
		if w.waiting == 0 {
			delete(r.watched, subject)
		}
		if w.refused == before {
			delete(r.messages, subject)
		}
		return w.refused != before
	}
}

func (r *refusals) published() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.messages, func(_ string, last time.Time) bool { return time.Since(last) > memory })
	return slices.Collect(maps.Keys(r.messages))
}

func (r *refusals) subscribed() map[subscription]int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.subscriptions)
}

func (r *refusals) forgetSubscriptions() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	clear(r.subscriptions)
}
