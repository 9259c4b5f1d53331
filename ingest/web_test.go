package ingest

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
	"testing/synctest"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAFileOverHTTPIsAFile(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 12, 10)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "viewer" || password != awkwardPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="clips"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.ServeFile(w, r, clip)
	})
	plain, secure := httptest.NewServer(serve), httptest.NewTLSServer(serve)
	defer plain.Close()
	defer secure.Close()
	options := Options{Source: plain.URL + "/watch?v=1", Username: "viewer", Password: awkwardPassword}
	wantNumbers(t, readAll(t, options), span(0, 11))
	if _, err := read(t, Options{Source: options.Source}, 1); !errors.Is(err, ErrUnauthorized) {
		t.Errorf("with no password: %v", err)
	}
	options.Source = secure.URL + "/n.mp4"
	if frames, err := read(t, options, 1); err == nil || len(frames) > 0 {
		t.Error("a certificate that nobody signed was accepted")
	}
	options.SkipTLSVerify = true
	wantNumbers(t, readAll(t, options), span(0, 11))

	trusted := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", trusted)
	options.SkipTLSVerify = false
	wantNumbers(t, readAll(t, options), span(0, 11))
}

func TestFragmentedMP4WithNoLengthIsLive(t *testing.T) {
	clip, err := os.ReadFile(testmedia.FFmpeg(t, "n.mp4", "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+" -movflags frag_keyframe+empty_moov"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		_, _ = w.Write(clip)
	}))
	defer server.Close()
	for said, want := range map[*bool]bool{nil: true, new(false): false} {
		source, _ := New(Options{Source: server.URL + "/live.mp4", Live: said})
		_ = source.Run(t.Context(), func(frame *tensor.Frame, _ float64) { frame.Release() })
		if source.Live() != want {
			t.Errorf("live is %t", !want)
		}
	}
}

func TestHLS(t *testing.T) {
	playlist := testmedia.FFmpeg(t, "n.m3u8", "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+" -hls_time 1 -hls_playlist_type vod")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(playlist))))
	defer server.Close()
	wantNumbers(t, readAll(t, Options{Source: server.URL + "/n.m3u8"}), span(0, 29))
}

func TestMJPEGOverHTTPIsLiveAndTimedByArrival(t *testing.T) {
	footage := testmedia.Footage{Codec: "mjpeg"}.Film(t)
	for _, camera := range []*testmedia.WebCamera{{Basic: true}, {TLS: testmedia.NewCertificate(t)}} {
		camera.Footage, camera.Username, camera.Password = footage, "viewer", awkwardPassword
		options := Options{Source: camera.Start(t).URL, Username: "viewer", Password: awkwardPassword, SkipTLSVerify: true}
		v := view(t, options)
		last := v.join(func() { camera.Send(0, 0) })
		for n := 1; n < 5; n++ {
			sent := time.Now()
			camera.Send(n, n)
			frames := v.until(n)
			if last = frames[len(frames)-1]; int64(last.PTS) != last.Arrival.UnixNano() || last.Arrival.Before(sent) {
				t.Errorf("frame %d, sent at %s, has the time %d", n, sent, last.PTS)
			}
		}
		camera.Disconnect()
		v.wantFailure(disconnected, "ended")
		if next := v.again().join(func() { camera.Send(0, 0) }); next.Index != last.Index+1 {
			t.Errorf("frame %d follows %d", next.Index, last.Index)
		}
		options.Password = "guess"
		view(t, options).wantFailure(unauthorized, "password")
	}
}

func TestLiveHLSIsPacedAndFollowsItsCamera(t *testing.T) {
	authority := testmedia.NewCertificate(t)
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t), Username: "viewer", Password: awkwardPassword, TLS: authority}).Start(t)
	camera.Send(0, 19)
	start := time.Now()
	v := view(t, Options{Source: camera.URL, Username: "viewer", Password: awkwardPassword, Pace: true, FFmpeg: map[string]string{"ca_file": authority.File}})
	frames := v.until(15)
	wantNumbers(t, frames, span(0, 15))
	for n, frame := range frames {
		if frame.Arrival.Sub(start) < time.Duration(n)*(100-100/playlistHaste)*time.Millisecond {
			t.Fatalf("frame %d came before its time", n)
		}
	}
	camera.Show(testmedia.Footage{Codec: "hevc"}.Film(t)) // whose packet counters do not carry on
	camera.Send(20, 39)
	v.until(20) // FFmpeg loses the last frame of the old codec
	wantNumbers(t, v.until(32), span(21, 32))
}

func TestAPlaylistThatHasStoppedIsNotPlayedAgain(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t)}).Start(t)
	camera.Send(0, 19)
	clock := &manualClock{}
	v := view(t, Options{Source: camera.URL, StallTimeout: time.Minute, clock: clock})
	wantNumbers(t, v.until(18), span(0, 18)) // FFmpeg holds each frame until the next begins
	clock.pass(t, time.Minute)
	wantNumbers(t, v.until(-1))
	v.wantFailure(stalled, "no video for")
	camera.Send(20, 29)
	wantNumbers(t, v.again().until(25), span(20, 25))
}

func TestAFileThatIsBroadcastAgainIsNoRepeat(t *testing.T) {
	codec, _ := codecOf(&format.MJPEG{})
	var r repeats
	play := func(interval time.Duration) (skipped int) {
		r.reconnect()
		for n := range 1000 {
			p := (&accessUnit{data: []byte{1}, timestamp: int64(n)}).packet(codec.id)
			if p.arrival = time.Unix(0, 0).Add(time.Duration(n) * interval); r.isRepeat(p) {
				skipped++
			}
			p.free()
		}
		return skipped
	}
	if first, stale, again := play(time.Second), play(time.Millisecond), play(time.Second); first != 0 || stale != 1000 || again != 3 {
		t.Errorf("%d, %d and %d packets were skipped", first, stale, again)
	}
}

func TestAPlaylistThatBeginsAgainIsNotWaitedFor(t *testing.T) {
	camera := (&testmedia.WebCamera{Footage: testmedia.Footage{}.Film(t)}).Start(t)
	camera.Send(0, 99)
	v := view(t, Options{Source: camera.URL, StallTimeout: time.Hour})
	v.until(48)
	camera.Restart()
	v.wantFailure(disconnected, "begun again")
}

func TestASkippedSegmentIsNotSleptThrough(t *testing.T) {
	var p pacer
	for _, elapsed := range []time.Duration{100, 200, 2300, 2400} {
		p.pass(elapsed*time.Millisecond, &track{live: true})
	}
	if due := p.due.Sub(time.Time{}); due != 300*time.Millisecond {
		t.Errorf("the last frame is due after %s", due)
	}
}

func serveText(t *testing.T, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) }))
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
	view(t, Options{Source: playlist}).wantFailure(certificate, "not trusted")
	wantNumbers(t, readAll(t, Options{Source: playlist, SkipTLSVerify: true}), span(0, 9))
}

func TestAPlaylistFromTheNetworkOpensNoLocalFile(t *testing.T) {
	clip := testmedia.Clip(t, "private.ts", 5, 10)
	local := filepath.Join(t.TempDir(), "a.m3u8")
	must(t, os.WriteFile(local, []byte(playlistOf("file://"+clip)), 0o600))
	wantNumbers(t, readAll(t, Options{Source: local}), span(0, 4)) // so the playlist is sound
	for _, name := range []string{"file://" + clip, "file:" + clip, "concat:" + clip, "crypto:file:" + clip, "subfile,,start,0,end,0,,:" + clip} {
		for _, text := range []string{playlistOf(name), "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nfile://" + local + "\n", "ffconcat version 1.0\nfile '" + name + "'\n"} {
			raw, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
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
				if frames, err := read(t, options, 1); len(frames) > 0 || err == nil {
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
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rebooting.Load() {
			http.ServeFile(w, r, placeholder)
		} else {
			camera.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	v := view(t, Options{Source: server.URL + "/video.jpg"})
	v.join(func() { camera.Send(0, 0) })
	rebooting.Store(true)
	server.CloseClientConnections()
	v.until(-1)
	if frames := v.again().until(-1); len(frames) > 0 || !v.Live() {
		t.Errorf("the placeholder gave %d frames, and live is %t", len(frames), v.Live())
	}

	absent := view(t, Options{Source: fmt.Sprintf("http://127.0.0.1:%d/video.jpg", testnats.FreePort(t))})
	missing := view(t, Options{Source: camera.URL + ".mp4"})
	absent.wantFailure(unreachable, "refused")
	if missing.wantFailure(notFound, "404"); !absent.Live() || missing.Live() {
		t.Error("only what has not answered may be a camera")
	}
}

func TestABroadcastChangesItsCodec(t *testing.T) {
	broadcast, n := (&testmedia.Broadcast{Footage: testmedia.Footage{}.Film(t)}).Start(t), 0
	v := view(t, Options{Source: broadcast.URL})
	sendSecond := func() {
		for range 10 {
			broadcast.SendLosing(n, noLoss)
			n++
		}
	}
	v.join(sendSecond)
	for _, footage := range []testmedia.Footage{{Codec: "hevc", Size: "96x96"}, {Size: "160x120"}} {
		broadcast.Show(footage.Film(t))
		clean := cleanFrames(t, broadcast.Footage)
		for isNew := false; !isNew; {
			if _, isNew = clean[v.join(sendSecond).sum]; n > 100*testmedia.CameraFrames {
				t.Fatalf("no frame of %+v came", footage)
			}
		}
	}
}

func TestALateSegmentIsNotPlayedInABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		var last time.Time
		start := time.Now()
		for n := range 5000 {
			if n == 50 {
				time.Sleep(900 * time.Millisecond)
			}
			p.pass(time.Duration(n)*40*time.Millisecond, &track{live: true, playlist: true})
			if p.wait(t.Context(), true); time.Since(last) < 20*time.Millisecond {
				t.Fatalf("frame %d came %s after the one before", n, time.Since(last))
			}
			last = time.Now()
		}
		if time.Since(start) > 5000*40*time.Millisecond {
			t.Error("the lag was not worked off")
		}
	})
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
		if w.Header().Set("Content-Length", fmt.Sprint(len(body))); r.URL.Path == cut {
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
	clean, camera := cleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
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
		frames, err := read(t, Options{Source: source}, -1)
		wantDamageMarked(t, place, clean, frames, err)
	}

	live := spoiling(t, camera, "/1.ts", endOf(14)-packets[14].Size/2, "/3.ts", "")
	v := view(t, Options{Source: live, FFmpeg: map[string]string{"live_start_index": "0"}})
	frames := v.until(-1)
	v.wantFailure(disconnected, "segment")
	for v.again(); len(frames) == 0 || clean[frames[len(frames)-1].sum] < 45; {
		frames = append(frames, <-v.frames)
	}
	for _, frame := range frames {
		if number, isClean := clean[frame.sum]; !isClean || int64(number) != frame.Index {
			t.Fatalf("frame %d shows %d, and clean is %t", frame.Index, number, isClean)
		}
	}
}

// resetting serves a camera, but stops within its fourth segment, and resets that connection when it is told to.
func resetting(t *testing.T, camera *testmedia.WebCamera, percent int, now <-chan struct{}) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		if camera.ServeHTTP(answer, r); r.URL.Path != "/3.ts" {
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
	clean, camera := cleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
	camera.Send(0, 49)
	for percent := 15; percent < 100; percent += 28 {
		reset := make(chan struct{})
		v := view(t, Options{Source: resetting(t, camera, percent, reset), FFmpeg: map[string]string{"live_start_index": "0"}})
		for frame := range v.frames {
			number, isClean := clean[frame.sum]
			if !isClean {
				t.Errorf("cut at %d%%, frame %d is damaged and not marked", percent, frame.Index)
			}
			if number == 25 {
				close(reset)
			}
		}
		v.wantFailure(disconnected, "segment")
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
	for path, reason := range map[string]string{"/busy.mp4": busy, "/hangs-up.ts": disconnected} {
		v := view(t, Options{Source: server.URL + path})
		if v.wantFailure(reason, ""); !v.Live() {
			t.Errorf("%s is given up", path)
		}
	}
}

func TestAFileOfNoStatedLengthEndsSoundly(t *testing.T) {
	clip, err := os.ReadFile(testmedia.Clip(t, "n.mkv", 12, 10))
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s", clip)
	}))
	defer server.Close()
	wantNumbers(t, readAll(t, Options{Source: server.URL + "/n.mkv"}), span(0, 11))
}
