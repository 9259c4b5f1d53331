package demux_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestAFileOverHTTPIsAFile(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 12, 10)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "viewer" || password != AwkwardPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="clips"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.ServeFile(w, r, clip)
	})
	plain, secure := httptest.NewServer(serve), httptest.NewTLSServer(serve)
	defer plain.Close()
	defer secure.Close()
	options := Options{Source: plain.URL + "/watch?v=1", Username: "viewer", Password: AwkwardPassword}
	WantNumbers(t, ReadAll(t, options), Span(0, 11))
	if _, err := Read(t, Options{Source: options.Source}, 1); !errors.Is(err, ingest.ErrUnauthorized) {
		t.Errorf("with no password: %v", err)
	}
	options.Source = secure.URL + "/n.mp4"
	if frames, err := Read(t, options, 1); err == nil || len(frames) > 0 {
		t.Error("a certificate that nobody signed was accepted")
	}
	options.SkipTLSVerify = true
	WantNumbers(t, ReadAll(t, options), Span(0, 11))

	trusted := filepath.Join(t.TempDir(), "ca.pem")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	if err := os.WriteFile(trusted, authority, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", trusted)
	options.SkipTLSVerify = false
	WantNumbers(t, ReadAll(t, options), Span(0, 11))
}

func TestFragmentedMP4WithNoLengthIsLive(t *testing.T) {
	clip, err := os.ReadFile(numbered(t, "n.mp4", " -movflags frag_keyframe+empty_moov"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		_, _ = w.Write(clip)
	}))
	defer server.Close()
	for said, want := range map[*bool]bool{nil: true, new(false): false} {
		source, _ := ingest.New(Options{Source: server.URL + "/live.mp4", Live: said})
		_ = source.Run(t.Context(), func(frame *tensor.Frame, _ float64) { frame.Release() })
		if source.Live() != want {
			t.Errorf("live is %t", !want)
		}
	}
}

func TestHLS(t *testing.T) {
	playlist := numbered(t, "n.m3u8", " -hls_time 1 -hls_playlist_type vod")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(playlist))))
	defer server.Close()
	WantNumbers(t, ReadAll(t, Options{Source: server.URL + "/n.m3u8"}), Span(0, 29))
}

func TestMJPEGOverHTTPIsLiveAndTimedByArrival(t *testing.T) {
	footage := testmedia.Footage{Codec: "mjpeg"}.Film(t)
	for _, camera := range []*testmedia.WebCamera{{Basic: true}, {TLS: testmedia.NewCertificate(t)}} {
		camera.Footage, camera.Username, camera.Password = footage, "viewer", AwkwardPassword
		options := Options{Source: camera.Start(t).URL, Username: "viewer", Password: AwkwardPassword, SkipTLSVerify: true}
		v := View(t, options)
		last := v.Join(func() { camera.Send(0, 0) })
		for n := 1; n < 5; n++ {
			sent := time.Now()
			camera.Send(n, n)
			frames := v.Until(n)
			last = frames[len(frames)-1]
			if int64(last.PTS) != last.Arrival.UnixNano() || last.Arrival.Before(sent) {
				t.Errorf("frame %d, sent at %s, has the time %d", n, sent, last.PTS)
			}
		}
		camera.Disconnect()
		v.WantFailure(failure.Disconnected, "ended")
		if next := v.Again().Join(func() { camera.Send(0, 0) }); next.Index != last.Index+1 {
			t.Errorf("frame %d follows %d", next.Index, last.Index)
		}
		options.Password = "guess"
		View(t, options).WantFailure(failure.Unauthorized, "password")
	}
}

func TestLiveHLSIsPacedAndFollowsItsCamera(t *testing.T) {
	authority := testmedia.NewCertificate(t)
	camera := &testmedia.WebCamera{Username: "viewer", Password: AwkwardPassword, TLS: authority}
	camera.Footage = testmedia.Footage{}.Film(t)
	camera.Start(t)
	camera.Send(0, 19)
	start := time.Now()
	trust := map[string]string{"ca_file": authority.File}
	v := View(t, Options{Source: camera.URL, Username: "viewer", Password: AwkwardPassword, Pace: true, FFmpeg: trust})
	frames := v.Until(15)
	WantNumbers(t, frames, Span(0, 15))
	for n, frame := range frames {
		if frame.Arrival.Sub(start) < time.Duration(n)*(100-100/clock.PlaylistHaste)*time.Millisecond {
			t.Fatalf("frame %d came before its time", n)
		}
	}
	camera.Show(testmedia.Footage{Codec: "hevc"}.Film(t)) // whose packet counters do not carry on
	camera.Send(20, 39)
	v.Until(20) // FFmpeg loses the last frame of the old codec
	WantNumbers(t, v.Until(32), Span(21, 32))
}

func TestAPlaylistThatHasStoppedIsNotPlayedAgain(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t)}).Start(t)
	camera.Send(0, 19)
	clock := &ManualClock{}
	v := View(t, Options{Source: camera.URL, StallTimeout: time.Minute, Clock: clock})
	WantNumbers(t, v.Until(18), Span(0, 18)) // FFmpeg holds each frame until the next begins
	clock.Pass(t, time.Minute)
	WantNumbers(t, v.Until(-1))
	v.WantFailure(failure.Stalled, "no video for")
	camera.Send(20, 29)
	WantNumbers(t, v.Again().Until(25), Span(20, 25))
}

func TestAPlaylistThatBeginsAgainIsNotWaitedFor(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t)}).Start(t)
	camera.Send(0, 99)
	v := View(t, Options{Source: camera.URL, StallTimeout: time.Hour})
	v.Until(48)
	camera.Restart()
	v.WantFailure(failure.Disconnected, "begun again")
}

func serveText(t *testing.T, text string) string {
	serve := func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) }
	server := httptest.NewServer(http.HandlerFunc(serve))
	t.Cleanup(server.Close)
	return server.URL
}

func playlistOf(segment string) string {
	return "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n" + segment + "\n#EXT-X-ENDLIST\n"
}

func TestAPlaylistsSegmentsAreVerifiedToo(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t), TLS: testmedia.NewCertificate(t)}).Start(t)
	camera.Send(0, 9)
	playlist := serveText(t, playlistOf(strings.Replace(camera.URL, "live.m3u8", "0.ts", 1))) + "/a.m3u8"
	View(t, Options{Source: playlist}).WantFailure(failure.Certificate, "not trusted")
	WantNumbers(t, ReadAll(t, Options{Source: playlist, SkipTLSVerify: true}), Span(0, 9))
}

func TestAPlaylistFromTheNetworkOpensNoLocalFile(t *testing.T) {
	clip := testmedia.Clip(t, "private.ts", 5, 10)
	local := filepath.Join(t.TempDir(), "a.m3u8")
	Must(t, os.WriteFile(local, []byte(playlistOf("file://"+clip)), 0o600))
	WantNumbers(t, ReadAll(t, Options{Source: local}), Span(0, 4)) // so the playlist is sound
	for _, protocol := range []string{"file://", "file:", "concat:", "crypto:file:", "subfile,,start,0,end,0,,:"} {
		name := protocol + clip
		master := "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nfile://" + local + "\n"
		for _, text := range []string{playlistOf(name), master, "ffconcat version 1.0\nfile '" + name + "'\n"} {
			raw, err := net.Listen("tcp", "127.0.0.1:0")
			Must(t, err)
			go func() {
				if conn, err := raw.Accept(); err == nil {
					_, _ = fmt.Fprint(conn, text)
					_ = conn.Close()
				}
			}()
			overTCP := Options{Source: "tcp://" + raw.Addr().String(), FFmpeg: map[string]string{"f": "hls"}}
			if strings.HasPrefix(text, "ffconcat") {
				overTCP.FFmpeg = map[string]string{"safe": "0"}
			}
			for _, options := range []Options{{Source: serveText(t, text) + "/a.m3u8"}, overTCP} {
				if frames, err := Read(t, options, 1); len(frames) > 0 || err == nil {
					t.Errorf("%s was opened by\n%s", options.Source, text)
				}
			}
			_ = raw.Close()
		}
	}
}

func TestAWebSourceThatWasLiveStaysSo(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{Codec: "mjpeg"}.Film(t)}).Start(t)
	placeholder, rebooting := testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1"), atomic.Bool{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rebooting.Load() {
			http.ServeFile(w, r, placeholder)
		} else {
			camera.ServeHTTP(w, r)
		}
	}))
	streaming := make(chan net.Conn, 1)
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateHijacked {
			streaming <- conn
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	v := View(t, Options{Source: server.URL + "/video.jpg"})
	v.Join(func() { camera.Send(0, 0) })
	rebooting.Store(true)
	_ = (<-streaming).Close()
	v.Until(-1)
	if frames := v.Again().Until(-1); len(frames) > 0 || !v.Live() {
		t.Errorf("the placeholder gave %d frames, and live is %t", len(frames), v.Live())
	}

	absent := View(t, Options{Source: fmt.Sprintf("http://127.0.0.1:%d/video.jpg", testnats.FreePort(t))})
	missing := View(t, Options{Source: camera.URL + ".mp4"})
	absent.WantFailure(failure.Unreachable, "refused")
	missing.WantFailure(failure.NotFound, "404")
	if !absent.Live() || missing.Live() {
		t.Error("only what has not answered may be a camera")
	}
}

// spoiling serves a camera, except that the first request for one segment is cut off after so many bytes,
// and another segment is missing.
func spoiling(t *testing.T, camera *testmedia.WebCamera, cut string, kept int, missing, playlistEnd string) string {
	var once sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		camera.ServeHTTP(answer, r)
		body := answer.Body.Bytes()
		switch r.URL.Path {
		case "/live.m3u8":
			body = append(body, playlistEnd...)
		case missing:
			answer.Code = http.StatusNotFound
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		if r.URL.Path == cut {
			once.Do(func() { body = body[:kept] })
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/live.m3u8"
}

func TestAPlaylistsBadSegmentsAreNoticed(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	clean, camera := CleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
	camera.Send(0, 49)
	const ended = "#EXT-X-ENDLIST\n"
	packets := testmedia.Packets(t, footage.Path)
	endOf := func(n int) int { return packets[n+1].Start - packets[n/10*10].Start } // in its segment
	for place, source := range map[string]string{
		"a missing segment":      spoiling(t, camera, "", 0, "/2.ts", ended),
		"a cut within a frame":   spoiling(t, camera, "/2.ts", endOf(24)-packets[24].Size/2, "", ended),
		"a cut at a frame's end": spoiling(t, camera, "/2.ts", endOf(24)-20, "", ended), // the next segment fills it up
		"a cut in the first":     spoiling(t, camera, "/0.ts", endOf(0)-20, "", ended),
	} {
		frames, err := Read(t, Options{Source: source}, -1)
		WantDamageMarked(t, place, clean, frames, err)
	}

	live := spoiling(t, camera, "/1.ts", endOf(14)-packets[14].Size/2, "/3.ts", "")
	v := View(t, Options{Source: live, FFmpeg: map[string]string{"live_start_index": "0"}})
	frames := v.Until(-1)
	v.WantFailure(failure.Disconnected, "segment")
	for v.Again(); len(frames) == 0 || clean[frames[len(frames)-1].Sum] < 45; {
		frames = append(frames, <-v.Frames)
	}
	for _, frame := range frames {
		if number, isClean := clean[frame.Sum]; !isClean || int64(number) != frame.Index {
			t.Fatalf("frame %d shows %d, and clean is %t", frame.Index, number, isClean)
		}
	}
}

// resetting serves a camera, but stops within its fourth segment, and resets that connection when it is told to.
func resetting(t *testing.T, camera *testmedia.WebCamera, percent int, now <-chan struct{}) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		camera.ServeHTTP(answer, r)
		if r.URL.Path != "/3.ts" {
			_, _ = w.Write(answer.Body.Bytes())
			return
		}
		_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()*percent/100])
		w.(http.Flusher).Flush()
		conn, _, _ := w.(http.Hijacker).Hijack()
		select {
		case <-now:
		case <-t.Context().Done():
		}
		_, _ = conn.(*net.TCPConn).SetLinger(0), conn.Close()
	}))
	t.Cleanup(server.Close)
	return server.URL + "/live.m3u8"
}

func TestASegmentWhoseConnectionIsResetIsNoticed(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "640x360"}.Film(t)
	clean, camera := CleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
	camera.Send(0, 49)
	for percent := 15; percent < 100; percent += 28 {
		reset := make(chan struct{})
		source := resetting(t, camera, percent, reset)
		v := View(t, Options{Source: source, FFmpeg: map[string]string{"live_start_index": "0"}})
		for frame := range v.Frames {
			number, isClean := clean[frame.Sum]
			if !isClean {
				t.Errorf("cut at %d%%, frame %d is damaged and not marked", percent, frame.Index)
			}
			if number == 25 {
				close(reset)
			}
		}
		v.WantFailure(failure.Disconnected, "segment")
	}
}

func TestAWebCameraThatIsStartingIsTriedAgainWhateverItsName(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/busy.mp4" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		_ = conn.Close()
	}))
	defer server.Close()
	for path, reason := range map[string]string{"/busy.mp4": failure.Busy, "/hangs-up.ts": failure.Disconnected} {
		v := View(t, Options{Source: server.URL + path})
		v.WantFailure(reason, "")
		if !v.Live() {
			t.Errorf("%s is given up", path)
		}
	}
}

func TestAFileOfNoStatedLengthEndsSoundly(t *testing.T) {
	clip, err := os.ReadFile(testmedia.Clip(t, "n.mkv", 12, 10))
	Must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s", clip)
	}))
	defer server.Close()
	WantNumbers(t, ReadAll(t, Options{Source: server.URL + "/n.mkv"}), Span(0, 11))
}
