package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// colourClip is two frames of noise in one of FFmpeg's pixel formats, with tags for its filter setparams.
type colourClip struct{ pixels, size, tags string }

var colourClips = []colourClip{
	{"yuv420p", "64x48", ""},
	{"yuv420p", "70x48", "colorspace=bt709"},
	{"yuv420p", "65x48", "colorspace=bt2020nc:range=pc"},
	{"yuv420p", "64x47", "colorspace=bt709:range=pc"},
	{"yuv420p", "65x47", "chroma_location=left"},
	{"yuvj420p", "70x48", ""},
	{"yuv422p", "68x48", "colorspace=smpte240m"},
	{"yuv444p", "70x48", "colorspace=fcc"},
	{"yuv420p10le", "70x48", "colorspace=bt2020nc:chroma_location=topleft:field_mode=tff"},
	{"yuyv422", "70x48", ""},
	{"gray", "70x48", "range=tv"},
	{"gray10le", "70x48", "range=tv"},
	{"bgr0", "70x48", ""},
	{"gbrp10le", "70x48", ""},
	{"pal8", "70x48", ""},
}

// writeColourClips returns the paths of the clips, which lie in one folder and sort in their order.
func writeColourClips(t *testing.T, clips []colourClip) (paths []string) {
	folder := t.TempDir()
	for i, c := range clips {
		codec, extension := "ffv1", ".mkv"
		if strings.HasPrefix(c.pixels, "yuvj") {
			codec = "mjpeg"
		} else if slices.Contains([]string{"yuyv422", "pal8"}, c.pixels) {
			codec, extension = "rawvideo", ".nut"
		}
		const noise = "-f lavfi -i nullsrc=s=%s:r=2:d=1,format=gbrp16le,geq=65535*random(0):65535*random(1)^2:X*900 " +
			"-vf format=%s,setparams=%s -c:v %s"
		name := fmt.Sprintf("%03d-%s-%s%s", i, c.pixels, c.size, extension)
		paths = append(paths, filepath.Join(folder, name))
		must(t, os.Rename(testmedia.FFmpeg(t, name, fmt.Sprintf(noise, c.size, c.pixels, c.tags, codec)), paths[i]))
	}
	return paths
}

func framesOfFFmpeg(t *testing.T, path, filters string) []byte {
	frames, err := exec.Command("ffmpeg", "-v", "error", "-i", path, "-vf", filters, "-f", "rawvideo", "-").Output()
	must(t, err)
	return frames
}

func exportedImages(t *testing.T, folder, name string) (images []byte) {
	for _, body := range exported(t, folder, name) {
		images = append(images, decode(t, body).Tensors["image"].Data...)
	}
	return images
}

func TestLikeFFmpegGivesTheBytesOfTheFFmpegProgram(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the ffmpeg program gives other bytes on this processor")
	}
	t.Parallel()
	paths := writeColourClips(t, colourClips)
	const like = "[yuv_to_rgb: {like: ffmpeg}]"
	config := datasetOf(t, filepath.Dir(paths[0])+"/*", "pipeline: "+like) + "streams:\n"
	for i, path := range paths {
		config += fmt.Sprintf("  s%d: {source: %q, outputs: {like: %s, exact: []}}\n", i, path, like)
		config += fmt.Sprintf("  alone%d: {source: %q}\n", i, path)
	}
	file := configFile(t, config)
	out := export(t, file)
	var all []byte
	for i, path := range paths {
		want := framesOfFFmpeg(t, path, "format=rgb24")
		all = append(all, want...)
		if !bytes.Equal(exportedImages(t, out, fmt.Sprintf("s%d/like", i)), want) {
			t.Errorf("%v differs from ffmpeg's frames", colourClips[i])
		}
		alone := exportedImages(t, out, fmt.Sprint("alone", i))
		if !bytes.Equal(exportedImages(t, out, fmt.Sprintf("s%d/exact", i)), alone) {
			t.Errorf("like changes another output of %v", colourClips[i])
		}
	}
	if !bytes.Equal(exportedImages(t, export(t, file, "--dataset", "d"), "d"), all) {
		t.Error("the dataset differs from ffmpeg's frames")
	}
}

func TestLikeFFmpegHeedsTheOtherParametersWhereSwscaleConverts(t *testing.T) {
	t.Parallel()
	stored := writeColourClips(t, []colourClip{{"yuv444p", "70x48", "colorspace=bt2020nc"}})[0]
	turned := testmedia.FFmpeg(t, "turned.mov", "-display_rotation 90 -i "+stored+" -c copy")
	const pipeline = "[yuv_to_rgb: {like: ffmpeg, matrix: bt709, range: full, order: bgr}, " +
		"crop: {x: 3, y: 5, width: 20, height: 30}]"
	out := export(t, configFilef(t, "streams: {s: {source: %q, pipeline: %s}}", turned, pipeline))
	const filters = "scale=in_color_matrix=bt709:in_range=full,format=rgb24,crop=20:30:3:5,format=bgr24"
	if !bytes.Equal(exportedImages(t, out, "s"), framesOfFFmpeg(t, turned, filters)) {
		t.Error("it differs from ffmpeg's frames")
	}
}
