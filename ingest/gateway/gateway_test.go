package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest/trust"
)

func TestAStrangerGetsNoConnection(t *testing.T) {
	camera := httptest.NewServer(http.NotFoundHandler())
	defer camera.Close()
	source, _ := url.Parse(camera.URL)
	s, err := Open(t.Context(), source, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for login, want := range map[string]string{"": "407", basic(url.User("streamd")): "407", basic(s.secret): "404"} {
		conn, err := net.Dial("tcp", s.gateway.listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprintf(conn, "GET %s/ HTTP/1.1\r\nHost: a\r\nProxy-Authorization: %s\r\n\r\n", camera.URL, login)
		if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, want) {
			t.Errorf("got %q, want %s", status, want)
		}
		_ = conn.Close()
	}
}

func serverOf(text string) trust.Server {
	parsed, _ := url.Parse(text)
	return trust.ServerOf(parsed)
}

func TestWhichServersShareALogin(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.test https://A.test:443": true, "http://a.test https://a.test": true, "rtsp://a.test rtsps://a.test": true,
		"https://a.test http://a.test": false, "https://a.test:8 http://a.test:8": false,
		"https://a.test https://b.a.test": false, "http://a.test https://b.test": false,
		"http://a.test http://a.test:8": false, "http://a.test:8 https://a.test": false,
	} {
		given, other, _ := strings.Cut(pair, " ")
		if serverOf(given).SharesLoginWith(serverOf(other)) != want {
			t.Errorf("%s: not %t", pair, want)
		}
	}
}

func TestEachCookieIsForItsServer(t *testing.T) {
	var jar cookieJar
	home := serverOf("https://a.cdn.test")
	jar.give(home, "given=1; domain=cdn.test\n")
	for _, line := range []string{`odd="a\b"`, "wide=1; Domain=.cdn.test", "stray=1; Domain=else.test", "deep=1; Path=/v",
		"gone=1", "gone=; Max-Age=0", "given=2"} {
		jar.set(home, line)
	}
	for server, want := range map[string]string{
		"https://a.cdn.test": `odd="a\b"; wide=1; stray=1; given=2`, "https://b.cdn.test": "wide=1",
		"http://a.cdn.test": "", "https://a.cdn.test:8": "", "https://else.test": "", "https://xcdn.test": "",
	} {
		if got := jar.header(serverOf(server), "/"); got != want {
			t.Errorf("%s gets %q, want %q", server, got, want)
		}
	}
	for n := range 2 * maxCookies {
		jar.set(home, fmt.Sprint("n", n, "=1"))
	}
	if len(jar.cookies) != maxCookies {
		t.Errorf("%d are kept", len(jar.cookies))
	}
}

func FuzzARequestIsPassedOnAsOneWithNoLogin(f *testing.F) {
	f.Add("GET http://b.test?x HTTP/1.1\r\nHost: b.test\r\nAuthorization: a\r\n\r\n", "a=b; Path=/")
	f.Add("CONNECT [::1]:443 HTTP/1.1\r\ncookie : a\n\nb\r\n\r\n", "a=\r\nb")
	f.Fuzz(func(t *testing.T, text, cookie string) {
		r, err := readRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		s, other := &Session{home: serverOf("http://a.test"), hasLogin: true}, serverOf("http://b.test")
		s.cookies.set(other, cookie)
		s.addLogin(r, other)
		_, _ = r.server()
		r.target = r.path()
		var passed bytes.Buffer
		_ = r.write(&passed)
		if strings.Count(passed.String(), "\n") != len(r.headers)+2 || r.get("Authorization") != "" {
			t.Errorf("%q becomes %q", text, &passed)
		}
	})
}

func FuzzAnAnswerKeepsItsLengthAndItsBody(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 24\r\n\r\n#EXTM3U\n#EXTINF:2.0,\na\n\n")
	f.Add("HTTP/1.0 301\nExpires: 0\nno colon\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		from := bufio.NewReader(strings.NewReader(text))
		a, _ := readAnswer(from)
		_ = hastenReloading(a, from)
		body, _ := io.ReadAll(from)
		passed := strings.Join(a.lines, "") + string(body)
		if len(passed) != len(text) || passed != text && !strings.Contains(text, "#EXTINF") {
			t.Errorf("%q becomes %q", text, passed)
		}
		s := &Session{gateway: &gateway{}}
		s.lastAnswer.Store(a)
		_, _ = s.followRedirect(a, ""), s.Origin()
	})
}

func TestOnlyALivePlaylistOfOneSegmentIsHastened(t *testing.T) {
	for lines, want := range map[string]string{
		"#EXTINF:1,\na\n": "#EXTINF:.5\na\n", "#EXTINF:10.010,b\na\n": "#EXTINF:5.00500b\na\n",
		"#EXTINF:2,\na\n#EXT-X-ENDLIST\n": "", "#EXTINF:2,\na\n#EXTINF:2,\nb\n": "",
	} {
		body := "#EXTM3U\n" + lines
		for _, text := range []string{
			fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body),
			fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body),
		} {
			from := bufio.NewReader(strings.NewReader(text))
			a, _ := readAnswer(from)
			_ = hastenReloading(a, from)
			if passed, _ := io.ReadAll(from); !strings.Contains(string(passed), cmp.Or(want, lines)) {
				t.Errorf("%q becomes %q", text, passed)
			}
		}
	}
}
