package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// A reader that has caught up looks again after a pause, which doubles from the shortest to the longest.
	shortestPause, longestPause = 5 * time.Millisecond, 50 * time.Millisecond
	checkInterval               = 2 * time.Second
	// A look that takes longer may be missing new messages, so a daemon that is about to end must wait for it.
	slowLook = 250 * time.Millisecond
)

var durableName = regexp.MustCompile(`^[\w-]{1,128}$`)

// Durable reads detections and events from the daemon's nats.store, and carries on after the last message that a
// subscription of this name has finished. A message is finished by the next call of Next, or by Finish.
// Subscribe then waits for a server or a store that is still starting.
func Durable(name string) Option { return func(o *options) { o.durable = &name } }

// Finish tells a durable subscription's store that the last message is done with, as the next call of Next would.
// Close does not, since it also runs when the work has failed.
func (s *Subscription) Finish(ctx context.Context) error {
	if s.durable == nil {
		return nil
	}
	s.durable.turn.Lock()
	defer s.durable.turn.Unlock()
	return s.durable.retry(ctx, func() error { return s.durable.finish(ctx) })
}

// durable keeps its place in marks of its own. A JetStream consumer would send an unfinished message again only after a
// timeout, and later than those that follow it.
type durable struct {
	*store
	sub      *Subscription
	name, id string
	subjects []string // with no prefix, and sorted
	filter   string   // matches all the stored subjects that it needs, and maybe more
	isIdle   atomic.Bool
	position atomic.Uint64 // of the last message that it has looked at
	// lookBegan is nil while no look at the store is under way.
	lookBegan atomic.Pointer[time.Time]

	turn       sync.Mutex // is taken before the subscription's mutex
	time       int64      // of that message
	checked    time.Time
	reconnects uint64
	hasLost    bool // the store has removed messages that it had not looked at
	unfinished *storedMark
	revisions  map[string]uint64 // of its marks, by subject
}

func newDurable(s *Subscription, o options) (*durable, error) {
	prefix := splitSubject(s.patterns[0]).prefix
	d := &durable{sub: s, name: *o.durable, id: rand.Text()[:16], revisions: map[string]uint64{}}
	d.store = &store{StoreNames: wire.StoreNames(prefix), conn: s.conn}
	d.warnings.Interval = time.Minute
	switch {
	case !durableName.MatchString(d.name):
		return nil, errors.New("a durable's name must be 1 to 128 letters (a to z), digits, - and _")
	case o.queue != "" || o.isNewest:
		return nil, errors.New("a durable gets every message in order, so it cannot have Queue or Newest; " +
			"to share the work, give each process a name and streams of its own")
	}
	var needed []string
	for _, pattern := range s.patterns {
		parts := splitSubject(pattern)
		if parts.prefix != prefix || parts.kind != "detections" && parts.kind != "events" {
			return nil, fmt.Errorf("a durable cannot read %s: a store keeps the detections and events of one prefix", pattern)
		}
		d.subjects = append(d.subjects, strings.TrimPrefix(pattern, prefix+"."))
	}
	slices.Sort(d.subjects)
	d.subjects = slices.Compact(d.subjects)
	if s.ending != nil {
		for _, subject := range s.ending.subjects {
			needed = append(needed, strings.TrimPrefix(subject, prefix+"."))
		}
	}
	d.filter = d.Result(cover(append(needed, d.subjects...)))
	return d, nil
}

// cover returns one pattern that matches whatever any of several does.
func cover(patterns []string) string {
	words := strings.Split(patterns[0], ".")
	for _, pattern := range patterns[1:] {
		others := strings.Split(pattern, ".")
		for i := range words {
			if words[i] == ">" || others[i] == ">" || (i == len(words)-1) != (i == len(others)-1) {
				words = append(words[:i], ">")
				break
			}
			if words[i] != others[i] {
				words[i] = "*"
			}
		}
	}
	return strings.Join(words, ".")
}

func (s *Subscription) listenDurably(o options) (err error) {
	if s.durable, err = newDurable(s, o); err != nil {
		return err
	}
	d := s.durable
	if err := d.open(s.life); err != nil {
		return err
	}
	if err := d.claim(s.life); err != nil {
		return err
	}
	return d.retry(s.life, func() error {
		if err := d.resume(s.life); err != nil {
			return err
		}
		return d.check(s.life)
	})
}

// claim takes the name, unless its user answers. One that was only frozen is stopped by the marks' revisions.
func (d *durable) claim(ctx context.Context) error {
	if user, isThere := d.ask(ctx, d.Reader(d.name)); isThere {
		return fmt.Errorf("the durable %s is in use by %.300s; each reader needs a name of its own", d.name, user)
	}
	host, _ := os.Hostname()
	answerClaim := func(request *nats.Msg) { _ = request.Respond(fmt.Appendf(nil, "process %d on %s", os.Getpid(), host)) }
	answerDaemon := func(request *nats.Msg) {
		began := d.lookBegan.Load()
		if !d.isIdle.Load() || began != nil && time.Since(*began) > slowLook {
			_ = request.Respond(fmt.Appendf(nil, "%s %d", d.name, d.position.Load()))
		}
	}
	for subject, handle := range map[string]nats.MsgHandler{d.Reader(d.name): answerClaim, d.Readers(): answerDaemon} {
		subscription, err := d.conn.Subscribe(subject, handle)
		if err != nil {
			return err
		}
		subscription.SetClosedHandler(func(string) { d.sub.stop() })
		d.sub.subscriptions = append(d.sub.subscriptions, subscription)
	}
	return nil
}

// leave frees the name before the program can ask for it again on another connection.
func (d *durable) leave() {
	if d != nil && d.conn.IsConnected() {
		_ = d.conn.FlushTimeout(storeTimeout) // or else the name is free once the server finds the connection dead
	}
}
