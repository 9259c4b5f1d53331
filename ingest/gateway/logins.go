package gateway

import (
	"net/url"
	"slices"

	"github.com/streamd-io/streamd/ingest/login"
	"github.com/streamd-io/streamd/ingest/trust"
)

func isHTTP(source *url.URL) bool {
	return trust.Scheme(source) == "http" || trust.Scheme(source) == "https"
}

// Target returns a source's URL as FFmpeg is to have it. FFmpeg's Digest knows neither SHA-256 nor stale nonces, and
// would try a wrong password for each segment, so for HTTP the gateway logs in.
func Target(source *url.URL) string {
	target := *source
	if isHTTP(source) {
		target.User = nil
	}
	return target.String()
}

func newLogins(source *url.URL, authType string) map[bool]*login.Login {
	if source.User == nil || !isHTTP(source) {
		return nil
	}
	logins := map[bool]*login.Login{false: login.New(source.User), true: login.New(source.User)}
	if authType == "basic" || authType == "1" { // which is sent unasked
		for _, l := range logins {
			_ = l.Challenged([]string{"Basic"}, false)
		}
	}
	return logins
}

// loginFor returns nil for a server that gets none.
func (s *Session) loginFor(server trust.Server) *login.Login {
	if !s.home.SharesLoginWith(server) {
		return nil
	}
	return s.logins[server.TLS]
}

// exchange is a request that waits for its answer, and may have to be sent again.
type exchange struct {
	request    *request
	path       string
	body       []byte
	login      *login.Login // nil if the gateway has none to add
	authorized bool         // as it was last sent
}

// authorize returns the request with the answer to the server's last challenge.
func (e *exchange) authorize() *request {
	if e.login == nil {
		return e.request
	}
	sent, value := *e.request, e.login.Authorization(e.request.method, e.path)
	e.authorized = value != ""
	if e.authorized {
		sent.headers = append(slices.Clone(sent.headers), header{"Authorization", value})
	}
	return &sent
}
