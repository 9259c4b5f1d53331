package storage

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/login"
	"github.com/streamd-io/streamd/ingest/trust"
)

const (
	maxHops        = 12 // redirects, and requests for a login or for another region
	maxIdle        = 256
	connectionIdle = 30 * time.Second
)

var redirects = []int{301, 302, 303, 307, 308}

// server has what lasts from one request to the next.
type server struct {
	transport *http.Transport
	logins    sync.Map // *login.Login by account
}

func (s *Store) server(where trust.Server) (*server, error) {
	if known, is := s.servers.Load(where); is {
		return known.(*server), nil
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableCompression: true,
		MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: connectionIdle, MaxResponseHeaderBytes: 1 << 20,
	}
	if where.TLS {
		config, err := trust.Settings{SkipVerify: s.SkipTLSVerify}.Config(where.Host)
		if err != nil {
			return nil, marked{err, ErrUnavailable}
		}
		transport.TLSClientConfig = config
	}
	known, _ := s.servers.LoadOrStore(where, &server{transport: transport})
	return known.(*server), nil
}

// request is for the file at a path, or with a query for a bucket's list.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	region       string // of the bucket, which urlOf fills in
}

func (s *Store) urlOf(r *request) (*url.URL, error) {
	if err := CheckURL(r.path); err != nil {
		return nil, unavailablef("it %w", err)
	}
	if isS3(r.path) {
		r.region = s.regionOf(r.path)
		return s.s3URL(*r)
	}
	target, _ := url.Parse(strings.TrimSpace(r.path)) // it has been checked
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	return target, nil
}

// send returns an answer of 200 or 206. It follows redirects itself, so that a login goes only to its own server.
func (s *Store) send(ctx context.Context, r request) (*http.Response, error) {
	home, err := s.urlOf(&r)
	if err != nil {
		return nil, err
	}
	target := home
	for range maxHops {
		answer, asksAgain, err := s.exchange(ctx, r, home, target)
		if err != nil {
			return nil, err
		}
		if answer.StatusCode == http.StatusOK || answer.StatusCode == http.StatusPartialContent {
			return answer, nil
		}
		next, noLocation := answer.Location()
		switch {
		case asksAgain:
		case s.learnRegion(r, answer):
			home, err = s.urlOf(&r)
			target = home
		case slices.Contains(redirects, answer.StatusCode) && noLocation == nil:
			if target = next; !IsWeb(next.String()) {
				err = unavailablef("the server redirects to something other than http:// or https://")
			}
		default:
			err = s.ofStatus(r.path, answer)
		}
		finish(answer)
		if err != nil {
			return nil, err
		}
	}
	return nil, unavailablef("the server redirects in a loop, or more than %d times", maxHops)
}

// finish reads what little is left of an answer, so that its connection can be kept.
func finish(answer *http.Response) {
	const little = 4 << 10
	_, _ = io.CopyN(io.Discard, answer.Body, little)
	_ = answer.Body.Close()
}

// exchange makes one request. It reports whether the server asks for a login that has not been tried.
func (s *Store) exchange(
	ctx context.Context, r request, home, target *url.URL,
) (answer *http.Response, asksAgain bool, err error) {
	server, err := s.server(trust.ServerOf(target))
	if err != nil {
		return nil, false, err
	}
	sent := (&http.Request{Method: r.method, URL: target, Header: http.Header{}}).WithContext(ctx)
	maps.Copy(sent.Header, r.header)
	var account *login.Login
	switch {
	case !trust.ServerOf(home).SharesLoginWith(trust.ServerOf(target)):
	case isS3(r.path):
		s.sign(sent, r.region)
	case home.User != nil:
		known, _ := server.logins.LoadOrStore(home.User.String(), login.New(home.User))
		account = known.(*login.Login)
		if value := account.Authorization(r.method, target.RequestURI()); value != "" {
			sent.Header.Set("Authorization", value)
		}
	}
	sent.Header.Set("User-Agent", "streamd")
	sent.Header.Set("Accept-Encoding", "identity")
	s.counters.requests.Add(1)
	answer, err = server.transport.RoundTrip(sent)
	if err != nil {
		return nil, false, ofNetwork(err)
	}
	isAuthorized := sent.Header.Get("Authorization") != ""
	switch {
	case account == nil:
	case answer.StatusCode == http.StatusUnauthorized:
		asksAgain = account.Challenged(answer.Header.Values("WWW-Authenticate"), isAuthorized) == nil
	case isAuthorized:
		account.Succeeded(answer.Header.Get("Authentication-Info"))
	}
	return answer, asksAgain, nil
}
