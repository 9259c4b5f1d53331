//go:build cuda

package test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// These ask what only a real driver can answer, so only the GPU bundle runs them.

// checkCodecs compares NVDEC with software on lossy clips, each with two keyframes.
func checkCodecs(t *testing.T, encodings map[string]string) {
	version := start(t, "version")
	version.exits(0)
	for name, encoding := range encodings {
		t.Run(name, func(t *testing.T) {
			clip := testmedia.FFmpeg(t, "a.mp4", "-f lavfi -i testsrc2=s=854x480:r=10:d=1.4 -g 8 "+encoding)
			if version.printed("test driver") {
				t.Skip("the test driver decodes nothing")
			}
			if log := sameAsSoftware(t, clip, "nvdec"); strings.Contains(log, "trying again") {
				t.Errorf("NVDEC has failed on the way:\n%s", log)
			}
		})
	}
}

func TestGPUDecodesH264AndH265(t *testing.T) {
	const h264, h265 = "-c:v libx264 -pix_fmt yuv420p ", "-c:v libx265 -preset veryfast -x265-params log-level=none "
	checkCodecs(t, map[string]string{
		"h264-baseline":   h264 + "-profile:v baseline",
		"h264-high-1080p": h264 + "-s 1920x1080 -preset veryfast",
		"h264-open-gop":   h264 + "-x264-params open-gop=1:ref=16:bframes=5:b-adapt=0",
		"h265":            h265 + "-pix_fmt yuv420p",
		"h265-10bit":      h265 + "-pix_fmt yuv420p10le",
	})
}

func TestGPUDecodesVP9(t *testing.T) {
	const vp9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 "
	checkCodecs(t, map[string]string{"8bit": vp9 + "-pix_fmt yuv420p", "10bit": vp9 + "-pix_fmt yuv420p10le"})
}

// Of three groups of 20 frames, the second is damaged. Whatever NVDEC makes of that, the others must be right.
func TestGPUDecodesPastDamage(t *testing.T) {
	clips := withNVDEC(t)
	for _, name := range []string{"pattern-h264.mp4", "pattern-hevc.mp4"} {
		t.Run(name, func(t *testing.T) {
			sound := testmedia.FFmpeg(t, "sound.ts", "-stream_loop 2 -i "+filepath.Join(clips, name)+" -c copy")
			const noise = ` -c copy -bsf:v noise=amount=40*between(n\,24\,32)`
			damaged := testmedia.FFmpeg(t, "damaged.ts", "-i "+sound+noise)
			const streams = "device: cuda\nstreams: {want: {source: %q, decoder: cpu}, got: {source: %q, decoder: auto}}"
			out := t.TempDir()
			p := start(t, "export", configFilef(t, streams, sound, damaged), "--out", out)
			p.exits(1, "decoder=nvdec", "the file is damaged") // FFmpeg's own parser finds that much
			if p.printed("not with NVDEC") {
				t.Error("damage has moved the stream to software")
			}
			same := func(a, b []byte) bool {
				return bytes.Equal(decode(t, a).Tensors["image"].Data, decode(t, b).Tensors["image"].Data)
			}
			got, want := exported(t, out, "got"), exported(t, out, "want")
			if len(got) < 40 || !slices.EqualFunc(slices.Concat(got[:20], got[len(got)-20:]), want[:40], same) {
				t.Errorf("of the %d frames, those before and after the damage are not all right", len(got))
			}
			const keys = "clip: {frames: 2}, per_video: 20, decoder: nvdec, on_error: skip, pipeline: []"
			both := datasetOf(t, filepath.Dir(filepath.Dir(sound))+"/*/*.ts", keys)
			if len(exported(t, export(t, configFile(t, "device: cuda\n"+both), "--dataset", "d"), "d")) == 0 {
				t.Error("a dataset that has the damaged clip gives no batch of the sound one")
			}
		})
	}
}

func TestGPUWritesIntoSharedMemory(t *testing.T) {
	folder, err := os.MkdirTemp("/dev/shm", "streamd-test-") //nolint:usetesting // only memory can be registered
	must(t, err)
	defer os.RemoveAll(folder)
	url := stockServer(t)
	frames, err := client.Subscribe(testnats.Connect(t, url), "frames.s")
	must(t, err)
	defer frames.Close()
	next := listen(t, url, "streamd.frames.s")
	const text = "nats: {url: %q}\nhttp: off\ndevice: cuda\nshm: %q\nstreams: {s: {source: " +
		"'lavfi:testsrc2=r=30:d=1', pace: false, transport: shm, pipeline: [resize: {short_side: 99}]}}"
	config := configFilef(t, text, url, folder)
	want := messagesIn(t, export(t, config), "s", 30)
	p := start(t, "run", config)
	for i := range want {
		got, err := frames.Next(t.Context())
		must(t, err)
		if !bytes.Equal(got.Image().Data, want[i].Tensors["image"].Data) {
			t.Errorf("frame %d differs from the exported one", i)
		}
		got.Release()
	}
	p.exits(0)
	if body := next().Header.Get("Streamd-Body"); body != "shm" {
		t.Errorf("the first body is %q", body)
	}
	if p.printed("tensors are copied there") {
		t.Skip("the values are right, but this host cannot register shared memory: ", p.await("copied there.*"))
	}
}
