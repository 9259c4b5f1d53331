//go:build cuda

package test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestCUDAACameraStaysOnNVDECAfterRefusals(t *testing.T) {
	withNVDEC(t)
	footage := testmedia.Footage{Size: "160x120"}.Film(t)
	for _, refused := range []string{"decode:6", "map:6"} {
		t.Setenv("STREAMD_TEST_DRIVER_REFUSE", refused)
		count := watchDriver(t)
		camera, out := (&testmedia.Camera{Footage: footage}).Start(t), t.TempDir()
		p := start(t, "export", configFilef(t, "device: cuda\nstreams: {s: %q}", camera.URL), "--out", out)
		camera.Viewer()
		camera.Send(0, 45)
		testnats.Eventually(t, "six frames of each GOP come", func() bool {
			files, _ := filepath.Glob(out + "/s/*.safetensors")
			return len(files) >= 30
		})
		p.terminate()
		for i, body := range exported(t, out, "s") {
			if index := int(decode(t, body).Samples[0].Index); index != i/6*10+i%6 {
				t.Fatalf("with %s, message %d is of frame %d", refused, i, index)
			}
		}
		if !p.printed("dropped.damaged=16") || p.printed("software") || p.printed("trying again") {
			t.Errorf("%s was not taken for damage", refused)
		}
		checkDecoders(t, count, 1)
	}
}

func TestCUDAAFileMarksWhatARefusalSpoils(t *testing.T) {
	clips := withNVDEC(t)
	for _, c := range []struct{ clip, decoder, fault string }{
		{"/pattern-h264.mp4", "auto", "cuvidDecodePicture:9:1"},
		{"/pattern-hevc.mp4", "auto", "cuvidDecodePicture:9:1"},
		{"/pattern-hevc.mp4", "nvdec", "cuvidDecodePicture:1:1"},
	} {
		twice := testmedia.FFmpeg(t, "twice.mp4", "-stream_loop 1 -i "+clips+c.clip+" -c copy")
		config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: %s}}", twice, c.decoder)
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", "")
		want, out := exported(t, export(t, config), "s"), t.TempDir()
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", c.fault)
		p := start(t, "export", config, "--out", out)
		p.exits(1, "the file is damaged", "NVDEC refuses a picture")
		got := exported(t, out, "s")
		if len(got) != 40 || p.printed("software") {
			t.Fatalf("%v gave %d frames", c, len(got))
		}
		for i := range got {
			if isMarked := decode(t, got[i]).Samples[0].Damaged; !bytes.Equal(got[i], want[i]) && (!isMarked || i >= 20) {
				t.Errorf("with %v, frame %d differs", c, i)
			}
		}
	}
}

func TestCUDAAVideoThatNVDECAlwaysRefusesMovesToSoftware(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-hevc.mp4"
	for _, fault := range []string{"cuvidDecodePicture:1+:1", "cuvidMapVideoFrame64:1+:1"} {
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		if log := sameAsSoftware(t, clip, "auto"); strings.Count(log, "not with NVDEC") != 1 {
			t.Errorf("%s did not move it once:\n%s", fault, log)
		}
	}
	camera, p := watchWithFault(t, "cuvidDecodePicture:1+:1", "auto")
	camera.Send(0, 20)
	p.await("it refuses this video's pictures")
	camera.Viewer()
	camera.Send(30, 39)
	p.await("decoder=software")
}

func TestCUDAADatasetSkipsWhatNVDECRefuses(t *testing.T) {
	clip, folder := withNVDEC(t)+"/pattern-h264.mp4", t.TempDir()
	must(t, os.Symlink(clip, folder+"/a.mp4"))
	const keys = `clip: {frames: 1}, per_video: 20, place: even, batch_size: 1, on_error: skip,
  pipeline: [resize: {width: 20, height: 16, filter: nearest}], decoder: `
	images := map[int64][]byte{}
	for _, body := range exportDataset(t, folder+"/*", keys+"cpu") {
		message := decode(t, body)
		images[message.Samples[0].Index] = message.Tensors["image"].Data
	}
	for _, refused := range []string{"decode:8", "map:8"} {
		t.Setenv("STREAMD_TEST_DRIVER_REFUSE", refused)
		skipped := 0
		for _, body := range exportDataset(t, folder+"/*", keys+"nvdec") {
			message := decode(t, body)
			row := message.Samples[0]
			if strings.Contains(row.Skipped, "NVDEC refuses") {
				skipped++
			}
			if !slices.Equal(message.Tensors["image"].Data, images[row.Index]) {
				t.Errorf("with %s, frame %d is wrong", refused, row.Index)
			}
		}
		if skipped != 12 {
			t.Errorf("%s made it skip %d samples, want the 12 from there on", refused, skipped)
		}
	}
}

// FFmpeg keeps the surfaces that the first headers asked for, however many references later ones have.
func TestCUDANVDECHasSurfacesToSpare(t *testing.T) {
	withNVDEC(t)
	part := func(references string) []byte {
		const encoding = "-f lavfi -i testsrc=s=64x48:d=1 -pix_fmt yuv420p -bf 0 -refs "
		return testmedia.ReadFile(t, testmedia.FFmpeg(t, "a.h264", encoding+references))
	}
	play := func(references, decoder string) *process {
		source := testmedia.WriteFile(t, "both.h264", append(part("1"), part(references)...))
		config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: %s}}", source, decoder)
		return start(t, "export", config, "--out", t.TempDir())
	}
	play("12", "nvdec").exits(0, "messages=50")
	play("16", "auto").exits(0, "not with NVDEC", "messages=50")
	play("16", "nvdec").exits(1, "the file is damaged", "NVDEC refuses a picture")
}

// A picture that got no surface still comes out if it waits behind B-frames, and then has no pixels.
func TestCUDAAPictureThatNVDECNeverGotIsDamage(t *testing.T) {
	withNVDEC(t)
	part := func(references string) []byte {
		const encoding = "-f lavfi -i testsrc=s=64x48:d=3 -pix_fmt yuv420p -x264-params b-adapt=0:bframes=2:ref="
		return testmedia.ReadFile(t, testmedia.FFmpeg(t, "a.h264", encoding+references))
	}
	source := testmedia.WriteFile(t, "both.h264", append(part("1"), part("16")...))
	config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: nvdec}}", source)
	start(t, "export", config, "--out", t.TempDir()).exits(1, "the file is damaged", "NVDEC refuses a picture")
}

// A file that was cut without encoding it again starts with pictures that are decoded and never shown.
func TestCUDAARefusalOfAHiddenPictureFailsItsSample(t *testing.T) {
	cut := testmedia.FFmpeg(t, "cut.mp4", "-ss 0.5 -i "+withNVDEC(t)+"/pattern-h264.mp4 -c copy")
	config := configFile(t, "device: cuda\n"+datasetOf(t, cut, "clip: {frames: 1}, decoder: nvdec"))
	t.Setenv("STREAMD_TEST_DRIVER_REFUSE", "decode:0")
	start(t, "export", config, "--dataset", "d", "--out", t.TempDir()).exits(1, "NVDEC refuses a picture")
}
