package testmedia

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A playlist lists this many segments, each of a second.
const playlistSegments = 6

// WebCamera serves JPEG footage as a multipart stream, and other footage as HLS. It sends frames when it is told to.
type WebCamera struct {
	Footage            *Footage
	Username, Password string
	Basic              bool // and not Digest
	TLS                *Certificate
	Dialect            *Dialect // of its MJPEG; the usual one if nil
	Listed             int      // how many segments its playlist has, if not the usual number
	// SnapshotHeaders are lines for the answers at SnapshotURL, each of which is the next picture of the footage.
	SnapshotHeaders []string

	URL, SnapshotURL string // set by Start
	*Link

	mutex    sync.Mutex
	viewers  map[chan []byte]bool
	segments [][]byte // the last is not complete
	expired  int

	snapshots, challenges, served, fetched atomic.Int64
}

// Start serves the camera on a free port until the test ends.
func (c *WebCamera) Start(t testing.TB) *WebCamera {
	c.Link, c.viewers, c.segments = newLink(t), map[chan []byte]bool{}, [][]byte{nil}
	c.Dialect = cmp.Or(c.Dialect, NewDialect())
	server := &httptest.Server{Listener: c.Link, Config: &http.Server{Handler: c, ErrorLog: log.New(io.Discard, "", 0)}}
	if c.TLS != nil {
		server.TLS = c.TLS.config
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		c.Set(Down)
		server.Close()
	})
	c.URL, c.SnapshotURL = server.URL+"/live.m3u8", server.URL+"/snapshot.jpg"
	if c.Footage.Codec == "mjpeg" {
		c.URL = server.URL + c.Dialect.Path
	}
	return c
}

// Show changes the footage.
func (c *WebCamera) Show(footage *Footage) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.Footage = footage
}

// Restart numbers the segments from 0 again.
func (c *WebCamera) Restart() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.expired = 0
}

// Send sends the frames from first to last. Every tenth completes a segment.
func (c *WebCamera) Send(first, last int) {
	for n := first; n <= last; n++ {
		c.SendLosing(n, func(int, int) bool { return false })
	}
}

// SendLosing sends one frame. Over TCP a loss is the camera's own: it cuts a JPEG in half, or leaves a frame out.
func (c *WebCamera) SendLosing(n int, loses Loss) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	frame := c.Footage.frame(n)
	if loses(0, 1) {
		frame.data, frame.ts = frame.data[:len(frame.data)/2], nil
	}
	for viewer := range c.viewers {
		select {
		case viewer <- frame.data:
		default: // it is not reading
		}
	}
	c.segments[len(c.segments)-1] = append(c.segments[len(c.segments)-1], frame.ts...)
	if n%10 == 9 {
		c.segments = append(c.segments, nil)
		if len(c.segments) > cmp.Or(c.Listed, playlistSegments)+1 {
			c.segments, c.expired = slices.Delete(c.segments, 0, 1), c.expired+1
		}
	}
}

func (c *WebCamera) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !c.admits(r) {
		c.challenges.Add(1)
		challenge := `Digest realm="camera", nonce="4e6f", qop="auth"`
		if c.Basic {
			challenge = `Basic realm="camera"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if r.URL.Path == "/snapshot.jpg" {
		c.serveSnapshot(w)
		return
	}
	if r.RequestURI == c.Dialect.Path {
		c.serveMultipart(w)
		return
	}
	c.mutex.Lock()
	segments, expired := slices.Clone(c.segments[:len(c.segments)-1]), c.expired
	c.mutex.Unlock()
	playlist := fmt.Sprintf("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:%d\n", expired)
	for i, segment := range segments {
		name := fmt.Sprintf("%d.ts", expired+i)
		playlist += "#EXTINF:1,\n" + name + "\n"
		if r.URL.Path == "/"+name {
			_, _ = w.Write(segment)
			c.served.Add(1)
			return
		}
	}
	if r.URL.Path != "/live.m3u8" || len(segments) == 0 {
		http.NotFound(w, r)
		return
	}
	c.fetched.Store(c.served.Load())
	_, _ = io.WriteString(w, playlist)
}

// Challenges returns how many requests it has refused for want of a login.
func (c *WebCamera) Challenges() int { return int(c.challenges.Load()) }

// Fetched returns how many segments it had served when its playlist was last loaded.
func (c *WebCamera) Fetched() int { return int(c.fetched.Load()) }

var digestField = regexp.MustCompile(`(\w+)="?([^",]*)`)

func (c *WebCamera) admits(r *http.Request) bool {
	if username, password, _ := r.BasicAuth(); c.Basic || c.Username == "" {
		return username == c.Username && password == c.Password
	}
	fields := map[string]string{}
	for _, field := range digestField.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		fields[field[1]] = field[2]
	}
	hash := func(parts ...string) string { return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":")))) }
	login, request := hash(c.Username, "camera", c.Password), hash(r.Method, fields["uri"])
	return fields["response"] == hash(login, "4e6f", fields["nc"], fields["cnonce"], "auth", request)
}
