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

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	headerNext, headerCode, headerFingerprint = "Streamd-Next", "Streamd-Code", "Streamd-Fingerprint"

	queueGroup = "streamd"
	maxRequest = 4096
	maxWait    = time.Minute
)

// The values of headerCode.
const (
	codePending, codeUnavailable             = "pending", "unavailable"
	codeRequest, codeFingerprint, codeFailed = "request", "fingerprint", "failed"
)

// Service answers for one dataset on NATS, from before it is indexed.
type Service struct {
	config        *Config
	conn          *nats.Conn
	store         *wire.Store
	subject       string // that all daemons share
	direct        string
	subscriptions []*nats.Subscription
	room          chan struct{} // for requests that wait

	indexed, videos atomic.Int64
	loader          atomic.Pointer[Loader]
	failure         atomic.Pointer[error]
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
	Classes        []string `json:"classes"`
	DType          string   `json:"dtype"`
	Samples        int      `json:"samples"`
	Batches        int      `json:"batches"`
	Seed           int      `json:"seed"`
	BatchSize      int      `json:"batch_size"`
	ShortVideos    int      `json:"short_videos"`
	SkippedVideos  int      `json:"skipped_videos"`
	SkippedSamples int64    `json:"skipped_samples"`
}

type request struct {
	Request
	Fingerprint string `json:"fingerprint"`
	WaitMS      int64  `json:"wait_ms"`
}

// Announce starts to say how far a dataset is.
func Announce(conn *nats.Conn, store *wire.Store, prefix string, cfg *Config) (*Service, error) {
	s := &Service{config: cfg, conn: conn, store: store, subject: prefix + ".datasets." + cfg.Name, room: make(chan struct{}, 2*maxReaders)}
	s.direct = s.subject + "." + rand.Text()
	return s, errors.Join(s.subscribe(s.subject+".info", "", s.describe), s.subscribe(s.direct+".info", "", s.describe))
}

func (s *Service) subscribe(subject, queue string, handle nats.MsgHandler) error {
	subscription, err := s.conn.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return err
	}
	s.subscriptions = append(s.subscriptions, subscription)
	return subscription.SetPendingLimits(cap(s.room), cap(s.room)*maxRequest)
}

// Progress notes how many videos are indexed.
func (s *Service) Progress(done, total int) {
	s.indexed.Store(int64(done))
	s.videos.Store(int64(total))
}

// Fail notes why the dataset cannot be served.
func (s *Service) Fail(cause error) { s.failure.Store(&cause) }

// Serve starts to answer requests for batches.
func (s *Service) Serve(l *Loader) error {
	stop := func(m *nats.Msg) {
		if r, err := s.parse(m.Data); err == nil {
			l.Stop(r.Request)
		}
	}
	accept := func(m *nats.Msg) { s.accept(l, m) }
	err := errors.Join(s.subscribe(s.subject, queueGroup, accept), s.subscribe(s.direct, "", accept), s.subscribe(s.direct+".stop", "", stop))
	s.loader.Store(l)
	return err
}

// Close stops answering.
func (s *Service) Close() {
	for _, subscription := range s.subscriptions {
		_ = subscription.Unsubscribe() // it fails only if the connection is closed
	}
}

func (s *Service) parse(text []byte) (request, error) {
	r := request{Request: Request{Order: FirstOrder(s.config), Every: 1}, WaitMS: maxWait.Milliseconds()}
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
func (s *Service) refuse(m *nats.Msg, code string, cause error) {
	text := fmt.Sprintf("%.1000s", strings.ReplaceAll(cause.Error(), "\n", "; "))
	_ = m.RespondMsg(&nats.Msg{Header: nats.Header{wire.HeaderError: {text}, headerCode: {code}, headerNext: {s.direct}}})
}

func (s *Service) describe(m *nats.Msg) {
	r, err := s.parse(m.Data)
	answer := info{State: "indexing", Subject: s.direct, Indexed: s.indexed.Load(), Videos: s.videos.Load()}
	answer.Host, _ = os.Hostname()
	if failure := s.failure.Load(); failure != nil {
		answer.State, answer.Error = "failed", (*failure).Error()
	} else if l := s.loader.Load(); l != nil && err == nil {
		if err = l.Check(r.Order); err == nil {
			answer.State, answer.readyInfo = "ready", &readyInfo{
				l.Parts.Sum(), l.Parts, append([]string{}, l.ClassNames...), string(l.room.image.DType),
				l.Samples(), l.Batches(r.Order), r.Seed, r.BatchSize, l.Short, l.Skipped, l.SkippedSamples(),
			}
		}
	}
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	body, _ := json.Marshal(answer) // strings and integers always encode
	s.reply(&nats.Msg{Subject: m.Reply, Header: nats.Header{}}, wire.Body{Data: body}, wire.Published)
}

func (s *Service) reply(m *nats.Msg, body wire.Body, retention wire.Retention) {
	if drop := s.store.Attach(m, body, retention); s.conn.PublishMsg(m) != nil {
		drop()
	}
}

func (s *Service) accept(l *Loader, m *nats.Msg) {
	r, err := s.parse(m.Data)
	if own := l.Parts.Sum(); err == nil && r.Fingerprint != "" && r.Fingerprint != own {
		s.refuse(m, codeFingerprint, fmt.Errorf("this daemon's dataset has the fingerprint %s, not %.64s", own, r.Fingerprint))
		return
	}
	if err == nil {
		err = l.Check(r.Order)
	}
	if err == nil && (r.Batch < 0 || r.Batch >= l.Batches(r.Order)) {
		err = fmt.Errorf("rank %d has %d batches in an epoch, numbered from 0, and so no batch %d", r.Rank, l.Batches(r.Order), r.Batch)
	}
	if err != nil {
		s.refuse(m, codeRequest, err)
		return
	}
	select {
	case s.room <- struct{}{}:
		go func() {
			defer func() { <-s.room }()
			s.answer(l, m, r)
		}()
	default:
		s.refuse(m, codeUnavailable, ErrBusy)
	}
}

func (s *Service) answer(l *Loader, m *nats.Msg, r request) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(r.WaitMS)*time.Millisecond)
	defer cancel()
	switch message, release, err := l.Get(ctx, r.Request); {
	case err == nil:
		defer release()
		s.reply(&nats.Msg{Subject: m.Reply, Header: nats.Header{
			wire.HeaderSeq: {strconv.Itoa(r.Batch)}, headerNext: {s.direct}, headerFingerprint: {l.Parts.Sum()},
		}}, message.Body, wire.Leased)
	case errors.Is(err, ErrPending):
		s.refuse(m, codePending, err)
	case errors.Is(err, ErrBusy) || errors.Is(err, ErrClosed):
		s.refuse(m, codeUnavailable, err)
	default:
		l.log.Error("a batch failed", "epoch", r.Epoch, "batch", r.Batch, "rank", r.Rank, "cause", err)
		code := codeFailed
		if errors.Is(err, ErrDevice) {
			code = codeUnavailable
		}
		s.refuse(m, code, err)
	}
}
