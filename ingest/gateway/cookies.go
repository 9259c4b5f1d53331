package gateway

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/trust"
)

const maxCookies = 100 // after which the oldest goes

// cookieJar keeps each cookie for its server. FFmpeg's sends them to all, and net/http's to any port.
type cookieJar struct {
	mutex   sync.Mutex
	cookies []cookie
}

type cookie struct {
	name, value, path string
	server            trust.Server
	domain            string // whose other hosts its server wants to have it too
	expires           time.Time
}

// parseCookie keeps the value as it is written. net/http refuses some that cameras set.
func parseCookie(server trust.Server, line string) (c cookie, ok bool) {
	pair, attributes, _ := strings.Cut(strings.TrimSpace(line), ";")
	name, value, ok := strings.Cut(pair, "=")
	parsed, err := http.ParseSetCookie("name=value;" + attributes)
	if !ok || err != nil || strings.ContainsAny(pair, "\r\n") {
		return c, false
	}
	c = cookie{name: strings.TrimSpace(name), value: strings.TrimSpace(value), server: server}
	c.path, c.expires = parsed.Path, parsed.Expires
	if parsed.MaxAge != 0 {
		c.expires = time.Now().Add(time.Duration(parsed.MaxAge) * time.Second)
	}
	domain := strings.ToLower(strings.TrimPrefix(parsed.Domain, "."))
	if net.ParseIP(server.Host) == nil && isWithin(server.Host, domain) {
		c.domain = domain
	}
	return c, true
}

func isWithin(host, domain string) bool {
	return domain != "" && strings.HasSuffix("."+host, "."+domain)
}

// give takes one of the user's, which is for the source's own server whatever domain it names.
func (j *cookieJar) give(home trust.Server, line string) {
	if c, ok := parseCookie(home, line); ok {
		c.domain = ""
		j.add(c)
	}
}

// set takes the value of a server's Set-Cookie.
func (j *cookieJar) set(server trust.Server, line string) {
	if c, ok := parseCookie(server, line); ok {
		j.add(c)
	}
}

func (j *cookieJar) add(c cookie) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.cookies = slices.DeleteFunc(j.cookies, func(old cookie) bool { return old.name == c.name && old.isFor(c.server) })
	j.cookies = append(j.cookies[max(len(j.cookies)+1-maxCookies, 0):], c)
}

func (c cookie) isFor(server trust.Server) bool {
	if isWithin(server.Host, c.domain) {
		server.Host = c.server.Host
	}
	return c.server.SharesLoginWith(server)
}

// header returns the value of a request's Cookie.
func (j *cookieJar) header(server trust.Server, path string) string {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	var pairs []string
	for _, c := range j.cookies {
		isFresh := c.expires.IsZero() || c.expires.After(time.Now())
		if isFresh && c.isFor(server) && strings.HasPrefix(path, c.path) {
			pairs = append(pairs, c.name+"="+c.value)
		}
	}
	return strings.Join(pairs, "; ")
}
