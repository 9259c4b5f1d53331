package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server keeps the heads of the requests that it gets.
type server struct {
	*httptest.Server
	mutex sync.Mutex
	heads strings.Builder
}

// serve speaks TLS unless the certificate is nil.
func serve(
	t *testing.T, certificate *testmedia.Certificate, handler http.Handler, changes ...func(*tls.Config),
) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		fmt.Fprintln(&s.heads, r.Method, r.RequestURI, r.Header)
		s.mutex.Unlock()
		handler.ServeHTTP(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	if certificate == nil {
		s.Start()
		return s
	}
	s.TLS = configOf(t, certificate)
	for _, change := range changes {
		change(s.TLS)
	}
	s.StartTLS()
	return s
}

func (s *server) heard() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.heads.String()
}

func configOf(t *testing.T, certificate *testmedia.Certificate) *tls.Config {
	pair, err := tls.LoadX509KeyPair(certificate.File, certificate.KeyFile)
	Must(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}}
}

func forAnotherName(c *x509.Certificate) { c.IPAddresses, c.DNSNames = nil, []string{"camera.test"} }

func trustOnly(t *testing.T, certificates ...*testmedia.Certificate) {
	var all string
	for _, certificate := range certificates {
		all += readText(t, certificate.File)
	}
	path := filepath.Join(t.TempDir(), "authorities.pem")
	Must(t, os.WriteFile(path, []byte(all), 0o600))
	t.Setenv("SSL_CERT_FILE", path)
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	Must(t, err)
	return string(text)
}

// library is a folder with the frames 0 to 29 as n.mp4, n.m3u8, locked.m3u8 with its key, and n.mpd.
type library string

func newLibrary(t *testing.T) library {
	folder := t.TempDir()
	Must(t, os.WriteFile(folder+"/secret.key", []byte("0123456789abcdef"), 0o600))
	Must(t, os.WriteFile(folder+"/key.txt", []byte("secret.key\n"+folder+"/secret.key\n"), 0o600))
	const hls = " -c copy -hls_time 1 -hls_playlist_type vod "
	testmedia.FFmpeg(t, "unused.ts", "-i "+testmedia.Clip(t, "n.mp4", 30, 10)+" -c copy "+folder+"/n.mp4"+
		hls+folder+"/n.m3u8"+hls+"-hls_key_info_file "+folder+"/key.txt "+folder+"/locked.m3u8"+
		" -c copy -seg_duration 1 "+folder+"/n.mpd")
	return library(folder)
}

func (l library) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	http.ServeFile(w, r, filepath.Join(string(l), r.URL.Path))
}

// ways are the paths at which leadingTo sends a reader elsewhere.
var ways = []string{"/redirect/n.mp4", "/redirect/n.m3u8", "/redirect/n.mpd", "/master.m3u8", "/segments.m3u8",
	"/last-segment.m3u8", "/key.m3u8", "/locked-segments.m3u8", "/segments.mpd"}

// leadingTo serves the library, and each of the ways to the same on another server.
func (l library) leadingTo(t *testing.T, other string) http.HandlerFunc {
	edited := func(name, before, after string) string {
		text := readText(t, filepath.Join(string(l), name))
		if !strings.Contains(text, before) {
			t.Fatalf("%s has no %q:\n%s", name, before, text)
		}
		return strings.ReplaceAll(text, before, after)
	}
	texts := map[string]string{
		"/master.m3u8":          "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n" + other + "/n.m3u8\n",
		"/segments.m3u8":        edited("n.m3u8", "\nn", "\n"+other+"/n"),
		"/last-segment.m3u8":    edited("n.m3u8", "\nn2", "\n"+other+"/n2"),
		"/key.m3u8":             edited("locked.m3u8", "secret.key", other+"/secret.key"),
		"/locked-segments.m3u8": edited("locked.m3u8", "\nlocked", "\n"+other+"/locked"),
		"/segments.mpd":         edited("n.mpd", "<Period", "<BaseURL>"+other+"/</BaseURL><Period"),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if path, isMoved := strings.CutPrefix(r.URL.Path, "/redirect"); isMoved {
			http.Redirect(w, r, other+path, http.StatusFound)
		} else if text, isEdited := texts[r.URL.Path]; isEdited {
			_, _ = io.WriteString(w, text)
		} else {
			l.ServeHTTP(w, r)
		}
	}
}

func wantAll(t *testing.T, options Options) {
	t.Helper()
	if frames, err := Read(t, options, -1); err != nil || fmt.Sprint(Numbers(frames)) != fmt.Sprint(Span(0, 29)) {
		t.Errorf("%s gives %v, and %v", options.Source, Numbers(frames), err)
	}
}
