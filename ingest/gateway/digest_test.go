package gateway_test

import (
	"crypto/md5"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/streamd-io/streamd/ingest/failure"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// digestGuard wants the password "private", and changes its nonce after so many uses.
type digestGuard struct {
	algorithm, stale string
	uses             int
	inner            http.Handler

	mutex           sync.Mutex
	admitted, wrong int
	counts          map[string]bool
}

var digestField = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,]*))`)

func (g *digestGuard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if challenge := g.challenge(r); challenge != "" {
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, "log in", http.StatusUnauthorized)
		return
	}
	g.inner.ServeHTTP(w, r)
}

func (g *digestGuard) challenge(r *http.Request) string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	f := map[string]string{}
	for _, field := range digestField.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		f[field[1]] = field[2] + field[3]
	}
	hash := func(parts ...string) string {
		if g.algorithm == "MD5" {
			return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	nonce, count := fmt.Sprint(g.admitted/g.uses), f["nonce"]+f["cnonce"]+f["nc"]
	challenge := fmt.Sprintf(`Digest realm="r", qop="auth", algorithm=%s, nonce=%q`, g.algorithm, nonce)
	right := hash(hash("viewer", "r", "private"), f["nonce"], f["nc"], f["cnonce"], "auth", hash(r.Method, r.RequestURI))
	switch {
	case len(f) == 0:
		return challenge
	case f["response"] != right, g.counts[count]:
		g.wrong++
		return challenge
	case f["nonce"] != nonce:
		return challenge + g.stale
	}
	g.admitted++
	g.counts[count] = true
	return ""
}

func TestDigestLogins(t *testing.T) {
	library := newLibrary(t)
	for _, guard := range []*digestGuard{
		{algorithm: "MD5", uses: 1000}, {algorithm: "SHA-256", uses: 1000},
		{algorithm: "MD5", uses: 1, stale: ", stale=true"}, {algorithm: "SHA-256", uses: 2},
	} {
		guard.inner, guard.counts = library, map[string]bool{}
		camera := serve(t, nil, guard)
		for _, path := range []string{"/n.mp4?a=b", "/locked.m3u8", "/n.mpd"} {
			wantAll(t, Options{Source: camera.URL + path, Username: "viewer", Password: "private"})
		}
		wantRefused(t, Options{Source: camera.URL + "/n.m3u8", Username: "viewer", Password: "guess"},
			failure.ErrUnauthorized)
		if guard.mutex.Lock(); guard.wrong != 1 {
			t.Errorf("%s for %d uses: %d logins were wrong", guard.algorithm, guard.uses, guard.wrong)
		}
		guard.mutex.Unlock()
	}
}

func TestAMissingSegmentDoesNotMakeThePasswordWrong(t *testing.T) {
	library := newLibrary(t)
	var segments atomic.Int64
	guard := &digestGuard{algorithm: "MD5", uses: 1, counts: map[string]bool{}}
	guard.inner = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".ts") && segments.Add(1) == 1 {
			http.NotFound(w, r)
			return
		}
		library.ServeHTTP(w, r)
	})
	camera := serve(t, nil, guard)
	frames, err := Read(t, Options{Source: camera.URL + "/n.m3u8", Username: "viewer", Password: "private"}, 1)
	if len(frames) == 0 || errors.Is(err, failure.ErrUnauthorized) {
		t.Errorf("got %d frames, and %v", len(frames), err)
	}
}

func TestAWrongPasswordIsNotTriedForEachSegment(t *testing.T) {
	library := newLibrary(t)
	guard := &digestGuard{algorithm: "MD5", uses: 1, inner: library}
	routes := http.NewServeMux()
	routes.Handle("/", guard)
	routes.Handle("/n.m3u8", library)
	camera := serve(t, nil, routes)
	guessing := Options{Source: camera.URL + "/n.m3u8", Username: "viewer", Password: "guess"}
	wantRefused(t, guessing, failure.ErrUnauthorized)
	if heard := camera.heard(); strings.Count(heard, "Authorization") != 1 {
		t.Errorf("it got\n%s", heard)
	}
}
