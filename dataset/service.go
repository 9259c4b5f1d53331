package dataset

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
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
	failures        rate.Sometimes
}

// info is the answer to what a dataset is.
type info struct {
	State   string `json:"state"` // indexing, ready or failed
	Subject string `json:"subject"`
	Host    string `json:"host"`
	Error   string `json:"error,omitempty"`
	Indexed int64  `json:"indexed"`
	Videos  int64  `json:"videos"`
	*readyInfo
}

type readyInfo struct {
	Fingerprint    string   `json:"fingerprint"`
	Parts          Parts    `json:"parts"`
	Summary        Summary  `json:"summary"`
	Classes        []string `json:"classes"`
	DType          string   `json:"dtype"`
	Samples        int      `json:"samples"`
	Batches        int      `json:"batches"`
	FewestBatches  int      `json:"fewest_batches"`
	Seed           int      `json:"seed"`
	BatchSize      int      `json:"batch_size"`
	MaxBatchSize   int      `json:"max_batch_size"`
	ShortVideos    int      `json:"short_videos"`
	SkippedVideos  int      `json:"skipped_videos"`
	SkippedSamples int64    `json:"skipped_samples"`
}

type request struct {
	Request
	Choice
	Contents    bool   `json:"contents"`
	SkippedFrom *int   `json:"skipped_from"`
	Fingerprint string `json:"fingerprint"`
	WaitMS      int64  `json:"wait_ms"`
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

func (s *service) parse(text []byte) (request, error) {
	r := request{Request: Request{Order: s.config.firstOrder(), Every: 1}, WaitMS: maxWait.Milliseconds()}
	if len(text) > maxRequest {
		return r, fmt.Errorf("a request has at most %d bytes, and this one %d", maxRequest, len(text))
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return r, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return r, fmt.Errorf(`a request is JSON such as {"epoch": 0, "batch": 0, "rank": 0, "world_size": 1}: %w`, err)
	}
	if r.Every < 0 || r.Every > maxWorldSize || r.WaitMS < 0 || r.WaitMS > maxWait.Milliseconds() {
		return r, fmt.Errorf("every must be from 0 to %d, and wait_ms from 0 to %d", maxWorldSize, maxWait.Milliseconds())
	}
	return r, nil
}

// A failure to answer is left to the asker's timeout.
func (s *service) refuse(m *nats.Msg, code string, cause error) {
	text := fmt.Sprintf("%.1000s", strings.ReplaceAll(cause.Error(), "\n", "; "))
	header := nats.Header{wire.HeaderError: {text}, headerCode: {code}, headerNext: {s.direct}}
	_ = m.RespondMsg(&nats.Msg{Header: header})
}

func (s *service) describe(m *nats.Msg) {
	if !wire.WantsReply(m) {
		return
	}
	r, err := s.parse(m.Data)
	answer := info{State: "indexing", Subject: s.direct, Indexed: s.indexed.Load(), Videos: s.videos.Load()}
	answer.Host, _ = os.Hostname()
	if failure := s.failure.Load(); failure != nil {
		answer.State = "failed"
		answer.Error = (*failure).Error()
	} else if l := s.loader.Load(); l != nil && err == nil {
		answer.State = "ready"
		answer.readyInfo, err = l.info(r.Order)
	}
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	body, _ := json.Marshal(answer) // strings and integers always encode
	s.reply(nats.NewMsg(m.Reply), wire.Body{Data: body}, wire.Published)
}

func (l *Loader) info(o Order) (*readyInfo, error) {
	if err := l.Check(o); err != nil {
		return nil, err
	}
	last := o
	last.Rank = o.WorldSize - 1
	return &readyInfo{
		Fingerprint: l.Parts.Sum(), Parts: l.Parts, Summary: l.Summary,
		Classes: append([]string{}, l.ClassNames...), DType: string(l.room[0].image.DType),
		Samples: l.Samples(), Batches: l.Batches(o), Seed: o.Seed, BatchSize: o.BatchSize,
		MaxBatchSize: l.largestBatch(), FewestBatches: l.Batches(last),
		ShortVideos: l.Short, SkippedVideos: l.Skipped, SkippedSamples: l.SkippedSamples(),
	}, nil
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

// resolve returns what to get for a request, or why there is no such batch.
func (r *request) resolve(l *Loader) (Request, error) {
	if r.namesSamples() || r.namesFrames() {
		return l.Choose(r.Order, &r.Choice)
	}
	err := l.Check(r.Order)
	if err == nil && (r.Batch < 0 || r.Batch >= l.Batches(r.Order)) {
		err = fmt.Errorf("rank %d has %d batches in an epoch, numbered from 0, and so no batch %d",
			r.Rank, l.Batches(r.Order), r.Batch)
	}
	return r.Request, err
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
	message, release, err := l.Get(ctx, wanted)
	s.tally.count(l, wanted, asked, err)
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
