package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"os"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// guarded wants every kind of login at once, and gives a cookie of its own.
func guarded(inner http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		given, _ := r.Cookie("given")
		if password != "private" || r.Header.Get("X-Key") != "private" || given == nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="camera"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Set-Cookie", "session=private")
		inner.ServeHTTP(w, r)
	}
}

func withLogin(source string) Options {
	return Options{Source: source, Username: "viewer", Password: "private", FFmpeg: map[string]string{
		"headers": "X-Key: private\r\nUser-Agent: player", "cookies": "given=private; path=/",
	}}
}

func TestALoginGoesOnlyToItsServer(t *testing.T) {
	library, certificate := newLibrary(t), testmedia.NewCertificate(t)
	trustOnly(t, certificate)
	for _, theirs := range []*testmedia.Certificate{certificate, nil} {
		other := serve(t, theirs, library)
		own := serve(t, certificate, guarded(library.leadingTo(t, other.URL)))
		for _, way := range ways {
			wantAll(t, withLogin(own.URL+way))
		}
		heard := other.heard()
		if strings.Contains(heard, "private") || strings.Contains(heard, "Authorization") ||
			strings.Count(heard, "player") != strings.Count(heard, "\n") {
			t.Errorf("the other server got\n%s", heard)
		}
		if heard := own.heard(); !strings.Contains(heard, "session=private") || strings.Contains(heard, "Proxy-") {
			t.Errorf("its own server got\n%s", heard)
		}
	}
}

func TestAnotherServerThatWantsTheLoginIsExplained(t *testing.T) {
	library := newLibrary(t)
	other := serve(t, nil, guarded(library))
	own := serve(t, nil, guarded(library.leadingTo(t, other.URL)))
	for _, way := range ways {
		wantRefused(t, withLogin(own.URL+way), failure.ErrLoginElsewhere)
	}
	if heard := other.heard(); strings.Contains(heard, "private") || strings.Contains(heard, "Authorization") {
		t.Errorf("the other server got\n%s", heard)
	}
	posting := withLogin(own.URL + "/redirect/n.mp4")
	posting.FFmpeg["post_data"] = "6b6579"
	View(t, posting).WantFailure(failure.Refused, "another server")
}

func TestFFmpegsOptionsForHTTPStillWork(t *testing.T) {
	library := newLibrary(t)
	own := serve(t, nil, guarded(library))
	options := withLogin(own.URL + "/n.m3u8")
	options.FFmpeg["auth_type"], options.FFmpeg["referer"] = "basic", "http://page.test/"
	options.FFmpeg["protocol_whitelist"], options.FFmpeg["reconnect"] = "file,http,tcp", "1"
	wantAll(t, options)
	first, _, _ := strings.Cut(own.heard(), "\n")
	if !strings.Contains(first, "Basic") || !strings.Contains(first, "page") {
		t.Errorf("the first request is %s", first)
	}

	posted := serve(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "key" {
			library.ServeHTTP(w, r)
		}
	}))
	wantAll(t, Options{Source: posted.URL + "/n.mp4", FFmpeg: map[string]string{"post_data": "6b6579"}})
}

// answering returns the address of a server that gives each request's head the answer that a function makes of it.
func answering(t *testing.T, answer func(first string, head textproto.MIMEHeader) (text string, isLast bool)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	converse := func(conn net.Conn) {
		defer conn.Close()
		for from, isLast := textproto.NewReader(bufio.NewReader(conn)), false; !isLast; {
			first, _ := from.ReadLine()
			head, err := from.ReadMIMEHeader()
			if err != nil {
				return
			}
			var text string
			text, isLast = answer(first, head)
			_, _ = io.WriteString(conn, text)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go converse(conn)
		}
	}()
	return listener.Addr().String()
}

func TestASloppyServerIsRead(t *testing.T) {
	clip := readText(t, testmedia.Clip(t, "n.mkv", 30, 10))
	for _, head := range []string{"ICY 200 OK\r\n\r\n", "HTTP/1.0 200\nno colon\nA b: \x01\nSet-Cookie: \n\n",
		"HTTP/1.1 200 OK\r\nLong: " + strings.Repeat("a", 100000) + "\r\n\r\n"} {
		address := answering(t, func(string, textproto.MIMEHeader) (string, bool) { return head + clip, true })
		wantAll(t, Options{Source: "http://" + address + "/n.mkv"})
	}
}

// redirecting returns the URL of an RTSP server that wants a login, and then names a location.
func redirecting(t *testing.T, location string) string {
	return "rtsp://" + answering(t, func(first string, head textproto.MIMEHeader) (string, bool) {
		status := "302 Moved\r\nLocation: " + location
		switch {
		case strings.HasPrefix(first, "OPTIONS"):
			status = "200 OK"
		case head.Get("Authorization") == "":
			status = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"a\""
		case strings.Contains(first, "/again"):
			status = "404 Not Found"
		}
		return fmt.Sprintf("RTSP/1.0 %s\r\nCSeq: %s\r\n\r\n", status, head.Get("CSeq")), false
	}) + "/main"
}

func TestALoginFollowsNoRTSPRedirectToAnotherServer(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	open := (&testmedia.Camera{Footage: footage}).Start(t)
	locked := (&testmedia.Camera{Footage: footage, Username: "viewer", Password: "private", Basic: true}).Start(t)
	untrusted := (&testmedia.Camera{Footage: footage, TLS: testmedia.NewCertificate(t)}).Start(t)
	for _, client := range []string{"streamd", "ffmpeg"} {
		to := func(location string) Options {
			return Options{Source: redirecting(t, location), Username: "viewer", Password: "private", RTSPClient: client}
		}
		wantPicture(t, open, to(open.URL))
		wantPicture(t, locked, to(strings.Replace(locked.URL, "//", "//viewer:private@", 1))) // which the server gave
		View(t, to(locked.URL)).WantFailure(failure.Unauthorized, "only to the server in the source's URL")
		View(t, to(untrusted.URL)).WantFailure(failure.Certificate, "not trusted")
		View(t, to("/again")).WantFailure(failure.NotFound, "404") // so it had the login
		View(t, to("/main")).WantFailure(failure.Refused, "more than 8 times")
		View(t, to("file:///n.mp4")).WantFailure(failure.Refused, "no RTSP URL")
	}
}

func TestAManifestFromTheNetworkOpensNoLocalFile(t *testing.T) {
	library := newLibrary(t)
	folder := string(library)
	wantAll(t, Options{Source: folder + "/n.mpd"})
	manifest := readText(t, folder+"/n.mpd")
	own := serve(t, nil, library)
	for _, protocol := range []string{"file://", "file:", "crypto:file:"} {
		local := strings.NewReplacer(`"init-`, `"`+protocol+folder+"/init-", `"chunk-`, `"`+protocol+folder+"/chunk-")
		Must(t, os.WriteFile(folder+"/local.mpd", []byte(local.Replace(manifest)), 0o600))
		for _, options := range []map[string]string{nil, {"protocol_whitelist": "file,crypto,http,tcp"}} {
			frames, err := Read(t, Options{Source: own.URL + "/local.mpd", FFmpeg: options}, -1)
			if len(frames) > 0 || err == nil {
				t.Errorf("%s gives %d frames, and %v", protocol, len(frames), err)
			}
		}
	}
}
