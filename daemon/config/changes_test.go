package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/strict"
)

func parsed(t *testing.T, path, text string) *Config {
	t.Helper()
	cfg, err := Parse(path, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestEveryKeyOfAStreamChangesItsFingerprint(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "word"), []byte("a"), 0o600); err != nil {
		t.Fatal(err)
	}
	changes := []string{
		"source: b.mp4", "fps: 1", "seed: 1", "motion: true", "motion: {area: 0.5}", "motion: {hold: 1s}", "fuse: false",
		"clip: {frames: 2}", "clip: {frames: 2, step: 1}",
		"transport: shm", "outputs: {a: }", "outputs: {b: }", "outputs: {a: {fps: 1}}", "username: a",
		"password: a", "password_file: word",
		"live: true", "pace: false", "loop: true", "keyframes_only: true", "decode_all: true", "track: 0",
		"pixel_aspect: tag", "pixel_aspect: 2", "damaged: publish", "rtsp_transport: udp", "rtsp_client: ffmpeg",
		"tls_verify: false", "stall_timeout: 1s", "start_timeout: 1s", "decoder: cpu", "ffmpeg_options: {f: mp4}",
		"rotate: false", "deinterlace: true", "tone_map: true", "rtsp_client: streamd",
		"pipeline: yolo", "pipeline: [detect: a]", "pipeline: [detect: b]",
		"pipeline: [detect: a, nms: yolov8]", "pipeline: [detect: a, nms: {format: yolov8, names_file: word}]",
		"pipeline: [regions: {a: {width: 1, height: 1}}]",
		"pipeline: [regions: {a: {width: 1, height: 2}}]", "x-nothing: 1",
	}
	fingerprint := func(keys string) string {
		text := "defaults: {source: a.mp4}\nstreams: {s: {" + keys + "}}"
		return parsed(t, filepath.Join(folder, "c.yaml"), text).Streams[0].Fingerprint
	}
	seen := map[string]string{}
	for _, keys := range changes {
		if other, repeated := seen[fingerprint(keys)]; repeated {
			t.Errorf("%s is taken for %s", keys, other)
		}
		seen[fingerprint(keys)] = keys
	}
	if fingerprint("expect: {min_fps: 1}, requires: a") != fingerprint("") {
		t.Error("a stream would start again for its expect or requires")
	}
	for _, key := range strict.Keys(new(defaultStream)) {
		isTried := slices.ContainsFunc(changes, func(c string) bool { return strings.HasPrefix(c, key.Name+":") })
		if key.Name != "expect" && key.Name != "requires" && !isTried {
			t.Errorf("%s is not tried", key.Name)
		}
	}
}

func TestTheDigestSaysNothingOfSecretsOrFolders(t *testing.T) {
	const text = "streams: {a: {source: 'rtsp://u:%s@cam.example/%[1]s', password: %[1]s, " +
		"ffmpeg_options: {headers: %[1]s}}, b: {source: b.mp4, fps: %d}}"
	one := parsed(t, "c.yaml", fmt.Sprintf(text, "one", 1))
	same := parsed(t, "/etc/c.yaml", fmt.Sprintf(text, "two", 1))
	other := parsed(t, "c.yaml", fmt.Sprintf(text, "one", 2))
	if one.Digest != same.Digest || one.Digest == other.Digest {
		t.Errorf("got %s, %s and %s", one.Digest, same.Digest, other.Digest)
	}
}

func TestWhatNeedsARestart(t *testing.T) {
	const rest = "\nnats: {url: 'nats://127.0.0.1'}\nstreams: {a: a.mp4}"
	running := parsed(t, "c.yaml", "cluster: a\ndatasets: {d: {files: '*.mp4'}}"+rest)
	for text, want := range map[string]string{
		"\n\ncluster: {name: a, labels: new}\ndatasets: {d: {files: ['*.mp4']}}":       "[]",
		"cluster: b\ndevice: cpu\nhttp: off\ndatasets: {d: {files: '*.mp4', seed: 1}}": "[cluster datasets device http]",
	} {
		merged, keys := running.Reloaded(parsed(t, "c.yaml", text+rest))
		if fmt.Sprint(keys) != want || merged.Cluster.Name != "a" || merged.HTTP.Listen == Off {
			t.Errorf("for %s got %v and %+v", text, keys, merged)
		}
	}
}

func TestBatchesJoinStreamsIntoUnits(t *testing.T) {
	cfg := parsed(t, "c.yaml", `{nats: {url: 'nats://127.0.0.1'}, cluster: {name: c, labels: [x]},
defaults: {source: a.mp4},
streams: {a: , b: {requires: x}, c: , d: , e: {requires: [x, y]}, f: },
batches: {p: {streams: [a, b]}, q: {streams: [c, b]}, r: {streams: [d, e]}}}`)
	if got := fmt.Sprint(cfg.Units()); got != "[[a b c] [f]]" {
		t.Errorf("got %s", got)
	}
}
