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

	URL string // set by Start
	*Link

	mutex    sync.Mutex
	viewers  map[chan []byte]bool
	segments [][]byte // the last is not complete
	expired  int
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
	c.URL = server.URL + "/live.m3u8"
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
		if len(c.segments) > playlistSegments+1 {
			c.segments, c.expired = slices.Delete(c.segments, 0, 1), c.expired+1
		}
	}
}

func (c *WebCamera) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !c.admits(r) {
		challenge := `Digest realm="camera", nonce="4e6f", qop="auth"`
		if c.Basic {
			challenge = `Basic realm="camera"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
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
			return
		}
	}
	if r.URL.Path != "/live.m3u8" || len(segments) == 0 {
		http.NotFound(w, r)
		return
	}
	_, _ = io.WriteString(w, playlist)
}

func (c *WebCamera) serveMultipart(w http.ResponseWriter) {
	pictures := make(chan []byte, 2*CameraFrames)
	c.mutex.Lock()
	c.viewers[pictures] = true
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.viewers, pictures)
	}()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.Copy(io.Discard, conn)
	}()
	_, _ = io.WriteString(conn, c.Dialect.Head())
	for {
		select {
		case picture := <-pictures:
			frame := c.Dialect.Frame(picture)
			if c.Dialect.Chunked {
				frame = fmt.Appendf(nil, "%x\r\n%s\r\n", len(frame), frame)
			}
			_, _ = conn.Write(frame)
		case <-left:
			return
		}
	}
}

// Viewers returns how many are connected to its MJPEG.
func (c *WebCamera) Viewers() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.viewers)
}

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
