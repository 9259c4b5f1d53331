package gateway

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/streamd-io/streamd/ingest/failure"
)

const maxVisits = 2 // a server may redirect to the same URL once it has set a cookie

// temporary has the statuses that FFmpeg follows, each with the one of the same meaning that it does not remember.
var temporary = map[int]int{301: 302, 302: 302, 303: 303, 307: 307, 308: 307}

// redirectChain has the URLs that have redirected in a row. A source has one request under way at a time.
type redirectChain struct {
	mutex  sync.Mutex
	visits map[string]int
	length int
}

func (c *redirectChain) end() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.visits, c.length = nil, 0
}

func (c *redirectChain) add(url string) (isLoop bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.visits == nil {
		c.visits = map[string]int{}
	}
	c.visits[url]++
	c.length++
	return c.visits[url] > maxVisits || c.length > failure.MaxRedirects
}

// followRedirect takes each answer, with the URL that it is to.
func (s *Session) followRedirect(a *answer, url string) error {
	status, isRedirect := temporary[a.status]
	if !isRedirect {
		if a.status != http.StatusUnauthorized {
			s.redirects.end()
		}
		return nil
	}
	// FFmpeg would go round a loop of remembered redirects for ever, and could not be interrupted.
	a.lines[0] = strings.Replace(a.lines[0], strconv.Itoa(a.status), strconv.Itoa(status), 1)
	a.omit("Expires")
	a.omit("Cache-Control")
	if s != s.gateway.unnamed && s.redirects.add(url) {
		return failure.ErrRedirectLoop
	}
	return nil
}
