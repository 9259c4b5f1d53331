package demux_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// The consumer takes nothing while the camera moves on, so only reading ahead gets each segment while it is listed.
func TestAShortPlaylistLeavesNoGap(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{}.Film(t)
	for listed := 1; listed <= 3; listed++ {
		t.Run(fmt.Sprint(listed), func(t *testing.T) {
			t.Parallel()
			camera := (&testmedia.WebCamera{Footage: footage, Listed: listed}).Start(t)
			camera.Send(0, 10*listed-1)
			isFetched := make(chan struct{})
			v := View(t, Options{Source: camera.URL, Pace: true, StallTimeout: time.Hour, Unpaced: func() bool {
				select {
				case <-isFetched:
				case <-t.Context().Done():
				}
				return true
			}})
			for segment := listed - 1; segment < listed+1; segment++ {
				testnats.Eventually(t, "the newest segment is fetched", func() bool { return camera.Fetched() > segment })
				camera.Send(10*segment+10, 10*segment+19)
			}
			close(isFetched)
			WantNumbers(t, v.Until(10*listed+5), Span(0, 10*listed+5))
		})
	}
}

func TestASegmentIsJudgedByItsContent(t *testing.T) {
	t.Parallel()
	clip, err := os.ReadFile(testmedia.Clip(t, "n.ts", 10, 10))
	Must(t, err)
	folder := t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()
	write := func(name, text string) string {
		Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		return filepath.Join(folder, name)
	}
	for _, name := range []string{"0", "0.jpg", "0.png", "0.txt", "0.mp4", "0.php?n=0.gif"} {
		file, _, hasQuery := strings.Cut(name, "?")
		write(file, string(clip))
		write("playlist", playlistOf(name))
		WantNumbers(t, ReadAll(t, Options{Source: server.URL + "/playlist"}), Span(0, 9))
		if local := write("a.m3u8", playlistOf(name)); !hasQuery {
			WantNumbers(t, ReadAll(t, Options{Source: local}), Span(0, 9))
		}
	}

	write("remote.m3u8", playlistOf("file://"+folder+"/0"))
	write("private.txt", strings.Repeat("a line of text that FFmpeg could film\n", 200))
	mayConnect := map[string]string{"protocol_whitelist": "file,http,tcp"}
	for _, options := range []Options{
		{Source: server.URL + "/remote.m3u8"},
		{Source: write("text.m3u8", playlistOf("private.txt"))},
		{Source: write("detour.m3u8", masterOf(server.URL+"/remote.m3u8")), FFmpeg: mayConnect},
	} {
		if frames, err := Read(t, options, 1); len(frames) > 0 || err == nil {
			t.Errorf("%s has read a local file", options.Source)
		}
	}
	WantNumbers(t, ReadAll(t, Options{Source: write("b.m3u8", masterOf(server.URL+"/playlist")), FFmpeg: mayConnect}),
		Span(0, 9))
}

func masterOf(playlists ...string) string {
	text := "#EXTM3U\n"
	for _, playlist := range playlists {
		text += "#EXT-X-STREAM-INF:BANDWIDTH=1\n" + playlist + "\n"
	}
	return text
}

const selfishManifest = `<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"
profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" mediaPresentationDuration="PT1S"><Period>
<AdaptationSet contentType="video"><Representation id="0" mimeType="video/mp4" bandwidth="1">
<BaseURL>self.mpd</BaseURL></Representation></AdaptationSet></Period></MPD>`

func TestASourceThatLeadsInCirclesIsRefusedAfterAFewRequests(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	loops := map[string]error{}
	for name, text := range map[string]string{
		"self.m3u8": masterOf("self.m3u8", "self.m3u8"), "a.m3u8": masterOf("b.m3u8"), "b.m3u8": masterOf("a.m3u8"),
		"sound.m3u8":   masterOf("sound.m3u8") + `#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="sound.m3u8"` + "\n",
		"segment.m3u8": playlistOf("segment.m3u8"), "self.mpd": selfishManifest, "mixed.m3u8": playlistOf("self.mpd"),
		"self.ffconcat": "ffconcat version 1.0\nfile self.ffconcat\n",
	} {
		Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		loops[name] = failure.ErrNotSegment
		if strings.Contains(text, "STREAM-INF") {
			loops[name] = failure.ErrPlaylistLoop
		}
	}
	for name, want := range loops {
		if _, err := Read(t, Options{Source: filepath.Join(folder, name)}, 1); !errors.Is(err, want) {
			t.Errorf("the file %s gives %v", name, err)
		}
	}
	Must(t, os.WriteFile(folder+"/moved.m3u8", []byte(playlistOf("301")), 0o600))
	for _, name := range []string{"301", "302", "308", "ping", "onward", "moved.m3u8"} {
		loops[name] = failure.ErrRedirectLoop
	}
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		onward := fmt.Sprint("/onward?", requests.Add(1))
		next := map[string]string{"/301": "/301", "/302": "/302", "/308": "/308", "/ping": "/pong", "/pong": "/ping"}
		next["/onward"] = onward
		if next[r.URL.Path] == "" {
			http.ServeFile(w, r, folder+r.URL.Path)
			return
		}
		status := http.StatusMovedPermanently
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
		w.Header().Set("Cache-Control", "max-age=3600")
		http.Redirect(w, r, next[r.URL.Path], status)
	}))
	defer server.Close()
	for name, want := range loops {
		requests.Store(0)
		if _, err := Read(t, Options{Source: server.URL + "/" + name}, 1); !errors.Is(err, want) || requests.Load() > 9 {
			t.Errorf("%s gives %v after %d requests", name, err, requests.Load())
		}
	}
}
