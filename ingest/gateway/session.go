package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamd-io/streamd/ingest/login"
	"github.com/streamd-io/streamd/ingest/trust"
	"github.com/streamd-io/streamd/internal/grace"
)

// takenOptions are those of FFmpeg's that the gateway carries out in its place.
var takenOptions = append([]string{"headers", "cookies", "http_proxy"}, trust.Options...)

// publicHeaders hold no login, and a playlist's other servers often demand them.
var publicHeaders = []string{"user-agent", "referer", "origin", "accept", "accept-language", "accept-encoding"}

// Session is the gateway as one opening of a source sees it. A nil one is that of a source that needs none.
type Session struct {
	gateway *gateway
	ctx     context.Context
	secret  *url.Userinfo

	scheme   string
	home     trust.Server // the one that the login is for
	hasLogin bool
	headers  []header
	cookies  cookieJar
	dialer   dialer

	logins map[bool]*login.Login // by whether there is TLS, so that what was asked for with it is not sent without

	used       atomic.Bool
	failure    atomic.Pointer[error]
	halt       atomic.Pointer[error] // after which no server is asked for anything
	redirects  redirectChain
	lastAnswer atomic.Pointer[answer]
}

// Open takes a source's URL, which a local playlist lacks, and the user's options for FFmpeg.
func Open(ctx context.Context, source *url.URL, skipVerify bool, options map[string]string) (*Session, error) {
	g, err := start()
	if err != nil {
		return nil, err
	}
	s := g.newSession(ctx, source, skipVerify, options)
	g.add(s)
	return s, nil
}

func (g *gateway) newSession(
	ctx context.Context, source *url.URL, skipVerify bool, options map[string]string,
) *Session {
	s := &Session{gateway: g, ctx: ctx, secret: url.UserPassword("streamd", rand.Text())}
	s.headers = parseHeaders(options["headers"])
	if source != nil {
		s.scheme, s.home = trust.Scheme(source), trust.ServerOf(source)
		s.hasLogin = source.User != nil || options["cookies"] != "" || slices.ContainsFunc(s.headers, header.isPrivate)
		s.logins = newLogins(source, options["auth_type"])
	}
	for line := range strings.Lines(options["cookies"]) {
		s.cookies.give(s.home, line)
	}
	s.dialer = dialer{
		proxy: cmp.Or(options["http_proxy"], os.Getenv("http_proxy")), localAddress: options["local_addr"],
		trust: trust.FromOptions(options, skipVerify),
	}
	return s
}

func (s *Session) proxyURL() string {
	return "http://" + s.secret.String() + "@" + s.gateway.listener.Addr().String()
}

// Direct changes FFmpeg's options so that it connects through the gateway, and holds no login.
func (s *Session) Direct(options map[string]string) {
	if s == nil {
		return
	}
	maps.DeleteFunc(options, func(name, _ string) bool { return slices.Contains(takenOptions, name) })
	options["http_proxy"], options["tls_verify"] = s.proxyURL(), "0"
	options["headers"] = "Proxy-Authorization: " + basic(s.secret) + "\r\n" // with auth_type, FFmpeg answers no 407
}

// CorrectUnused takes the options that FFmpeg had no use for, and leaves those of the user's that nobody had.
func (s *Session) CorrectUnused(unused, given map[string]string) {
	if s == nil {
		return
	}
	for _, name := range takenOptions {
		delete(unused, name)
		isForHTTP := name == "headers" || name == "cookies"
		value, isGiven := given[name]
		if isGiven && (!s.used.Load() || isForHTTP && !strings.HasPrefix(s.scheme, "http")) {
			unused[name] = value
		}
	}
}

// needsClaim reports whether FFmpeg connects with none of the options that would name the session.
func (s *Session) needsClaim() bool {
	return strings.HasPrefix(s.scheme, "rtsp") || strings.HasPrefix(s.scheme, "rtmpt") || s.scheme == "gophers"
}

// During runs the call that opens the source.
func (s *Session) During(open func() error) error {
	if s == nil || !s.needsClaim() {
		return open()
	}
	for !s.gateway.tryClaim(s) {
		if grace.Sleep(s.ctx, retryInterval); s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
	defer s.gateway.release(s)
	return open()
}

// TakeFailure returns, once, why a connection has failed, of which FFmpeg knows only that it did.
func (s *Session) TakeFailure() error {
	if s == nil {
		return nil
	}
	return *cmp.Or(s.halt.Load(), s.failure.Swap(nil), new(error))
}

func (s *Session) isHalted() bool { return s.halt.Load() != nil }

// Close comes after FFmpeg's. Each connection ends when FFmpeg closes its side.
func (s *Session) Close() {
	if s != nil {
		s.gateway.remove(s)
	}
}

// addLogin gives a request the headers and cookies that its server may see, and takes away all others.
func (s *Session) addLogin(r *request, server trust.Server) {
	isHome := s.home.SharesLoginWith(server)
	r.remove("Proxy-Authorization")
	r.remove("Cookie")
	if !isHome && s.hasLogin {
		r.remove("Authorization")
	}
	if cookies := s.cookies.header(server, r.path()); cookies != "" {
		r.headers = append(r.headers, header{"Cookie", cookies})
	}
	given := slices.DeleteFunc(slices.Clone(s.headers), func(h header) bool { return !isHome && h.isPrivate() })
	for _, h := range given {
		r.remove(h.name)
	}
	r.headers = append(r.headers, given...)
}
