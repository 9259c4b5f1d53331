package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

func probeJSON(t *testing.T, code int, args ...string) map[string]any {
	t.Helper()
	p := start(t, append([]string{"probe", "--json"}, args...)...)
	p.exits(code)
	return fromJSON[map[string]any](t, []byte(p.text()))
}

func TestProbeDescribesAFile(t *testing.T) {
	const graph = "testsrc2=s=64x48:r=10:d=3,setsar=2,setparams=colorspace=bt709:range=pc"
	stored := testmedia.FFmpeg(t, "stored.mp4", "-f lavfi -i "+graph+testmedia.H264)
	start(t, "probe", stored).exits(0, `source       QuickTime / MOV, 3s long
codec        h264 (High)
size         64x48, with pixels 2 times as wide as high; see pixel_aspect
rate         10 frames/s
colour       yuvj420p, full range, bt709
orientation  upright as stored
keyframes    every 10 frames (1 s)
`)
	// The ffmpeg program turns anticlockwise, and mirrors afterwards.
	for how, want := range map[string]string{
		"-display_rotation -90": "90 false 48",
		"-display_rotation 180": "180 false 64",
		"-display_rotation 90":  "270 false 48",
		"-display_hflip":        "0 true 64", "-display_vflip": "180 true 64",
		"-display_rotation 90 -display_hflip": "90 true 48", "-display_rotation -90 -display_hflip": "270 true 48",
	} {
		got := probeJSON(t, 0, testmedia.FFmpeg(t, "turned.mp4", how+" -i "+stored+" -c copy"))
		turned := fmt.Sprint(got["rotation"], got["mirrored"], got["width"])
		if turned != want || got["ok"] != true || got["duration_s"] != 3.0 {
			t.Errorf("%s: got %v", how, got)
		}
	}
	got := probeJSON(t, 0, testmedia.FFmpeg(t, "one.png", "-i "+stored+" -frames:v 1"))
	if got["keyframe_interval_frames"] != nil || got["codec"] != "png" {
		t.Errorf("got %v", got)
	}
}

func TestProbeDescribesACamera(t *testing.T) {
	clock := time.Now().Add(-time.Hour)
	camera := (&testmedia.Camera{Codec: "hevc", Username: "viewer", Password: "p@ss:/#", Clock: clock}).Start(t)
	t.Setenv("STREAMD_PASSWORD", camera.Password)
	p := start(t, "probe", camera.URL, "--username", "viewer", "--watch", "1m")
	camera.Viewer()
	camera.Send(4, 40)
	p.exits(0, "RTSP over TCP, live", "hevc (Main)", "64x48", "10 frames/s", "untagged",
		"every 10 frames (1 s)", "clock        -3")
}

func TestProbeNamesTheCauseOfAFailure(t *testing.T) {
	camera := startCamera(t)
	locked := (&testmedia.Camera{Username: "viewer", Password: "right"}).Start(t)
	for want, args := range map[string][]string{
		"unreachable: connection refused": {"rtsp://" + freeAddress(t) + "/main"},
		"unauthorized: the server refused the username or pass": {
			locked.URL, "--username", "viewer", "--password-file", write(t, "password", "wrong\n"),
		},
		"not_found: the server has no stream at this path": {camera.URL + "2"},
		"not_found: no such file":                          {"missing.mp4"},
		"stalled: no video within 300 ms":                  {camera.URL, "--timeout", "300ms"},
		"no_video: it has no video track":                  {testmedia.FFmpeg(t, "tone.wav", "-f lavfi -i sine=d=0.1")},
	} {
		got := probeJSON(t, 1, args...)
		if !strings.HasPrefix(fmt.Sprint(got["reason"], ": ", got["cause"]), want) || got["ok"] != false {
			t.Errorf("got %v, want %s", got, want)
		}
		start(t, append([]string{"probe"}, args...)...).exits(1, fmt.Sprint(got["source"], ": ", got["cause"]))
	}
	start(t, "probe", "rtsp://admin:a/b@127.0.0.1/main").exits(2, "password")
	start(t, "probe", "--config", configFile(t, "streams: {gate: a.mp4}"), "gait").exits(2, `did you mean "gate"?`)
}
