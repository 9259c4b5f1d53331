package storage

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
)

const (
	maxTries     = 6
	usualStall   = 10 * time.Second
	usualPause   = 250 * time.Millisecond
	longestPause = 20 * time.Second // whatever the server asks for
)

// marked is an error that is also of a kind, whose words it leaves out.
type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

func unavailablef(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), ErrUnavailable}
}

// passing is a failure that another try may cure.
type passing struct {
	error
	wait time.Duration // that the server asks for
}

// retry calls try until it succeeds, or fails for good. The context that try gets ends once the server is silent
// for too long since the last call of progress.
func (s *Store) retry(ctx context.Context, try func(ctx context.Context, progress func()) error) error {
	for tries := 1; ; tries++ {
		err := s.watch(ctx, try)
		again, isPassing := errors.AsType[passing](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return marked{ctx.Err(), ErrUnavailable}
		case !isPassing:
			return err
		case tries == maxTries:
			return unavailablef("after %d tries: %w", tries, again.error)
		}
		s.counters.retries.Add(1)
		pause := cmp.Or(s.Pause, usualPause) << (tries - 1)
		pause = pause/2 + rand.N(pause) // so that the workers of all ranks do not come back at once
		select {
		case <-time.After(min(max(pause, again.wait), longestPause)):
		case <-ctx.Done():
		}
	}
}

func (s *Store) watch(ctx context.Context, try func(context.Context, func()) error) error {
	stall := cmp.Or(s.Stall, usualStall)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(stall, cancel)
	defer timer.Stop()
	err := try(ctx, func() { timer.Reset(stall) })
	if err != nil && ctx.Err() != nil {
		return passing{error: fmt.Errorf("the server has stalled for %v", stall)}
	}
	return err
}

// ofNetwork keeps none of a library's words, which may quote the URL or the answer.
func ofNetwork(err error) error {
	known := failure.OfNetwork(err)
	switch reason := failure.Reason(known); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return passing{error: errors.New("the connection is refused; check the port, and that the server runs")}
	case reason == failure.Unreachable:
		return passing{error: known}
	case known == nil, reason == failure.Disconnected:
		return passing{error: errors.New("the server's answer is cut short or garbled")}
	default:
		return marked{known, ErrUnavailable}
	}
}

var errorCode = regexp.MustCompile(`^([A-Z][a-z]+){1,8}$`)

// ofStatus keeps of the server's words only S3's code, since the rest may quote the request.
func (s *Store) ofStatus(path string, answer *http.Response) error {
	var body struct{ Code string }
	_ = xml.NewDecoder(io.LimitReader(answer.Body, 16<<10)).Decode(&body)
	status, code := answer.StatusCode, strconv.Itoa(answer.StatusCode)
	if errorCode.MatchString(body.Code) {
		code += " " + body.Code
	}
	switch {
	case body.Code == "NoSuchBucket":
		return unavailablef("the server has no such bucket (%s); check its name and the endpoint", code)
	case status == http.StatusNotFound, status == http.StatusGone:
		return marked{fmt.Errorf("the server has no such file (%s)", code), fs.ErrNotExist}
	case status == http.StatusPreconditionFailed, status == http.StatusRequestedRangeNotSatisfiable:
		return ErrChanged
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return unavailablef("the server forbids access (%s); %s", code, s.accessAdvice(path))
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		seconds, _ := strconv.ParseUint(answer.Header.Get("Retry-After"), 10, 16)
		return passing{fmt.Errorf("the server is busy or failing (%s)", code), time.Duration(seconds) * time.Second}
	default:
		return unavailablef("the server refuses the request (%s)", code)
	}
}

func (s *Store) accessAdvice(path string) string {
	switch {
	case !isS3(path):
		return "check the URL's login, and that its signature has not expired"
	case s.S3.AccessKeyID == "":
		return "no keys were sent, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or those under s3"
	default:
		return "check the keys, their rights and this host's clock, and that the file exists"
	}
}
