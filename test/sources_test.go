package test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
)

// quotingServer is a web server that quotes each request wherever it can.
func quotingServer(t *testing.T) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch quoted := r.URL.RequestURI(); filepath.Ext(r.URL.Path) {
		case ".m3u8":
			const playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhunterA.ts?%s\n#EXTINF:1,\nhunterB.exe\n"
			_, _ = fmt.Fprintf(w, playlist, r.URL.RawQuery)
		case ".moved":
			http.Redirect(w, r, "nosuch://"+r.Host+quoted, http.StatusFound)
		default:
			conn, _, _ := w.(http.Hijacker).Hijack()
			defer conn.Close()
			username, password, _ := r.BasicAuth()
			key := r.Header.Get("X-Key")
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 500 No %s for %s, %s, %s\r\n\r\n", quoted, username, password, key)
		}
	}))
	t.Cleanup(web.Close)
	return web.Listener.Addr().String()
}

func TestNoSecretLeavesTheProcess(t *testing.T) {
	const login, rest = "hunter1:hunter2@", "/hunter3/hunter4%s?key=hunter5&hunter6"
	camera := (&testmedia.Camera{Username: "hunter1", Password: "hunter2", Path: fmt.Sprintf(rest, "")}).Start(t)
	rtsp := camera.Addr().String()
	web := quotingServer(t)
	closed := freeAddress(t)
	url := func(scheme, host, ending string) string {
		return scheme + "://" + login + host + fmt.Sprintf(rest, ending)
	}
	failing := map[string]string{
		"path": url("rtsp", rtsp, "x"), "tls": url("rtsps", rtsp, ""),
		"dead": url("rtsp", closed, ""), "mixed": url("rtsp", web, ""),
		"error": url("http", web, ""), "playlist": url("http", web, ".m3u8"),
		"moved": url("http", web, ".moved"), "https": url("https", web, ""),
		"rtmp": url("rtmp", web, ""), "rtmpdead": url("rtmp", closed, ""),
		"tcp": url("tcp", closed, ""), "unknown": url("nosuch", closed, ""),
		"typo": "rtsp:/" + login + closed,
	}
	broker := stockServer(t)
	text := fmt.Sprintf(`nats: {url: %q}
http: off
defaults: {start_timeout: 2s}
streams:
  good: {source: %q, start_timeout: 1m}
`, broker, url("rtsp", rtsp, ""))
	for name, source := range failing {
		text += fmt.Sprintf("  %s: %q\n", name, source)
	}
	for name, keys := range map[string]string{
		"ffmpeg": fmt.Sprintf("source: %q, rtsp_client: ffmpeg", failing["path"]),
		"keys":   fmt.Sprintf("source: %q, username: hunter7, password: 'hunter8 /?'", camera.URL),
		"file": fmt.Sprintf("source: 'http://%s', username: hunter7, password_file: %q",
			web, write(t, "password", "hunter9")),
		"header": fmt.Sprintf("source: 'http://%s', ffmpeg_options: {headers: 'X-Key: hunter10'}", web),
	} {
		failing[name] = ""
		text += fmt.Sprintf("  %s: {%s}\n", name, keys)
	}
	config := configFile(t, text)
	next := listen(t, broker, "streamd.>")
	p := start(t, "--log-level", "debug", "run", config)
	camera.Viewer()
	camera.Send(0, 0)
	silent := maps.Clone(failing)
	said := ""
	for silent["good"] = ""; len(silent) > 0; {
		message := next()
		delete(silent, strings.TrimPrefix(message.Subject, "streamd.events."))
		said += fmt.Sprintln(message.Subject, message.Header, string(message.Data))
	}
	p.terminate()
	others := []*process{start(t, "check", config)}
	others[0].exits(0)
	for name := range failing {
		others = append(others, start(t, "--log-level", "debug", "probe", "--config", config, name))
		others[len(others)-1].exits(1)
	}
	for _, each := range append(others, p) {
		said += each.text()
	}
	for line := range strings.Lines(said) {
		if strings.Contains(line, "hunter") {
			t.Errorf("a secret is in %q", line)
		}
	}
	if !p.printed("HTTP error 500 Internal Server Error") {
		t.Error("FFmpeg's own messages were not logged")
	}
}

func TestAnExportOfADamagedFileKeepsItsFramesAndFails(t *testing.T) {
	clip := testmedia.FFmpeg(t, "cut.mp4", "-f lavfi -i testsrc2=s=160x120:d=2"+testmedia.H264+" -movflags faststart")
	testmedia.CutShort(t, clip, 25)
	out := t.TempDir()
	p := start(t, "export", configFilef(t, "streams: {s: %q}", clip), "--out", out)
	p.exits(1)
	bodies := exported(t, out, "s")
	if len(bodies) < 10 || decode(t, bodies[0]).Samples[0].Damaged ||
		p.await(`cut short: (\d+) frames`) != fmt.Sprint(len(bodies)) {
		t.Errorf("it wrote %d frames", len(bodies))
	}
}

func TestSquarePixelsAreAResizeOfTheStoredOnes(t *testing.T) {
	clip := testmedia.FFmpeg(t, "narrow.mp4", "-f lavfi -i testsrc2=s=96x108,setsar=2 -frames:v 1 -pix_fmt yuv420p")
	out := export(t, configFilef(t, `defaults: {source: %q}
streams:
  key: {pixel_aspect: tag, pipeline: yolo_uint8}
  stage: {pipeline: [resize: {width: 192, height: 108}, yolo_uint8]}`, clip))
	key, stage := decode(t, exported(t, out, "key")[0]), decode(t, exported(t, out, "stage")[0])
	if !bytes.Equal(key.Tensors["image"].Data, stage.Tensors["image"].Data) ||
		key.Samples[0].ToSource != stage.Samples[0].ToSource || key.Samples[0].Width != 96 {
		t.Errorf("got %+v, want %+v", key.Samples, stage.Samples)
	}
}

func TestAV4L2CameraThatStopsOrIsUnplugged(t *testing.T) {
	device := filepath.Join(t.TempDir(), "webcam.so")
	startProgram(t, "cc", "-shared", "-fPIC", "-o", device, "testdata/webcam.c").exits(0)
	t.Setenv("LD_PRELOAD", device)
	const source = `streams: {s: {source: /dev/video77, stall_timeout: 300ms, start_timeout: 1m,
  ffmpeg_options: {video_size: 32x16}}}`
	for i, body := range exported(t, export(t, configFile(t, source), "--frames", "10"), "s") {
		message := decode(t, body)
		if testmedia.Number(float64(message.Tensors["image"].Data[0])) != i || message.Samples[0].Width != 32 {
			t.Errorf("frame %d is %+v", i, message.Samples)
		}
	}
	for _, reason := range []string{"stalled", "not_found"} {
		url := stockServer(t)
		next := listen(t, url, "streamd.events.s")
		p := startDaemon(t, "nats: {url: %q}\nhttp: off\n%s", url, source)
		for event := (status.Event{}); event.Received < 20; {
			event = fromJSON[status.Event](t, next().Data)
			if event.Event == "reconnecting" && event.Reason != reason {
				t.Errorf("got %+v", event)
			}
		}
		p.terminate()
		t.Setenv("UNPLUG", "1")
	}
}
