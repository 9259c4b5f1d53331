package dataset

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	headerNext, headerCode, headerFingerprint = "Streamd-Next", "Streamd-Code", "Streamd-Fingerprint"

	queueGroup = "streamd"
	maxRequest = 256 << 10 // which holds the most samples with their seeds
	maxPending = 16 << 20  // bytes of the requests that a subscription has not yet looked at
	maxWait    = time.Minute
)

// The values of headerCode.
const (
	codePending, codeUnavailable             = "pending", "unavailable"
	codeRequest, codeFingerprint, codeFailed = "request", "fingerprint", "failed"
)

// service answers for one dataset on NATS, from before it is indexed.
type service struct {
	config        *Config
	conn          *nats.Conn
	store         *wire.Store
	subject       string // that all daemons share
	direct        string
	subscriptions []*nats.Subscription
	waiting       chan struct{} // has a place for each request that may wait

	indexed, videos atomic.Int64
	loader          atomic.Pointer[Loader]
	failure         atomic.Pointer[error]
	tally           tally
	trainers        trainers
	failures        rate.Sometimes
}

// newService starts to say how far a dataset is.
func newService(conn *nats.Conn, store *wire.Store, prefix string, cfg *Config) (*service, error) {
	s := &service{config: cfg, conn: conn, store: store, waiting: make(chan struct{}, 2*maxReaders)}
	s.failures = rate.Sometimes{First: maxNamedFiles, Interval: time.Second}
	s.subject = prefix + ".datasets." + cfg.Name
	s.direct = s.subject + "." + rand.Text()
	return s, errors.Join(s.subscribe(s.subject+".info", "", s.describe), s.subscribe(s.direct+".info", "", s.describe))
}

func (s *service) subscribe(subject, queue string, handle nats.MsgHandler) error {
	subscription, err := s.conn.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return err
	}
	s.subscriptions = append(s.subscriptions, subscription)
	return subscription.SetPendingLimits(cap(s.waiting), maxPending)
}

func (s *service) setProgress(done, total int) {
	s.indexed.Store(int64(done))
	s.videos.Store(int64(total))
}

// serve starts to answer requests for batches.
func (s *service) serve(l *Loader) error {
	stop := func(m *nats.Msg) {
		if r, err := s.parse(m.Data); err == nil {
			l.Stop(r.Request)
		}
	}
	accept := func(m *nats.Msg) { s.accept(l, m) }
	defer s.loader.Store(l) // it is ready only once it listens
	return errors.Join(
		s.subscribe(s.subject, queueGroup, accept),
		s.subscribe(s.direct, "", accept),
		s.subscribe(s.direct+".stop", "", stop),
	)
}

// A failure to answer is left to the asker's timeout.
func (s *service) refuse(m *nats.Msg, code string, cause error) {
	text := fmt.Sprintf("%.1000s", strings.ReplaceAll(cause.Error(), "\n", "; "))
	header := nats.Header{wire.HeaderError: {text}, headerCode: {code}, headerNext: {s.direct}}
	_ = m.RespondMsg(&nats.Msg{Header: header})
}

func (s *service) reply(m *nats.Msg, body wire.Body, retention wire.Retention) {
	drop := s.store.Attach(m, body, retention)
	if err := s.conn.PublishMsg(m); err != nil {
		drop()
	}
}

func (s *service) accept(l *Loader, m *nats.Msg) {
	if !wire.WantsReply(m) {
		return
	}
	r, err := s.parse(m.Data)
	if own := l.Parts.Sum(); err == nil && r.Fingerprint != "" && r.Fingerprint != own {
		err = fmt.Errorf("this daemon's dataset has the fingerprint %s, not %.64s", own, r.Fingerprint)
		s.refuse(m, codeFingerprint, err)
		return
	}
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	select {
	case s.waiting <- struct{}{}:
		go func() {
			defer func() { <-s.waiting }()
			s.answer(l, m, r)
		}()
	default:
		s.refuse(m, codeUnavailable, ErrBusy)
	}
}

func (s *service) answer(l *Loader, m *nats.Msg, r request) {
	if r.Contents {
		s.reply(nats.NewMsg(m.Reply), wire.Body{Data: l.contents()}, wire.Leased)
		return
	}
	if r.SkippedFrom != nil {
		s.reply(nats.NewMsg(m.Reply), wire.Body{Data: l.listSkipped(*r.SkippedFrom)}, wire.Leased)
		return
	}
	wanted, err := r.resolve(l)
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(r.WaitMS)*time.Millisecond)
	defer cancel()
	asked := time.Now()
	done := s.trainers.ask(asked, m.Header, wanted, l.batchesFor(wanted))
	message, release, err := l.Get(ctx, wanted)
	done(time.Now(), s.tally.count(l, wanted, asked, err))
	switch {
	case err == nil:
		defer release()
		reply := nats.NewMsg(m.Reply)
		reply.Header.Set(wire.HeaderSeq, strconv.Itoa(r.Batch))
		reply.Header.Set(headerNext, s.direct)
		reply.Header.Set(headerFingerprint, l.Parts.Sum())
		s.reply(reply, message.Body, wire.Leased)
	case errors.Is(err, ErrPending):
		s.refuse(m, codePending, err)
	case errors.Is(err, ErrBusy) || errors.Is(err, ErrClosed):
		s.refuse(m, codeUnavailable, err)
	default:
		s.failures.Do(func() {
			l.log.Error("a batch failed", "epoch", r.Epoch, "batch", r.Batch, "rank", r.Rank, "cause", err,
				"so_far", s.tally.failed.Load())
		})
		code := codeFailed
		if errors.Is(err, ErrDevice) {
			code = codeUnavailable
		}
		s.refuse(m, code, err)
	}
}
