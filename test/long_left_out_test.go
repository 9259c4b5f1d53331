//go:build long

package test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

const svgPicture = `<svg xmlns="http://www.w3.org/2000/svg" width="64" height="48"><circle r="20" fill="red"/></svg>`

func jpegXL(t *testing.T) string {
	return testmedia.FFmpeg(t, "a.jxl", "-f lavfi -i testsrc2=s=64x48 -frames:v 1")
}

// readsAsTheCheckoutDoes holds a packaged program to the checkout's frames, for sources that come near a stand-in.
func readsAsTheCheckoutDoes(t *testing.T, program string, sources ...string) {
	const pattern = "testsrc2=s=64x48:r=3:d=1"
	encoded := func(name, arguments string) string {
		return testmedia.FFmpeg(t, name, "-f lavfi -i "+pattern+" "+arguments)
	}
	const sound = "-f lavfi -i sine=d=1 -pix_fmt yuv420p "
	served := func(path string) string {
		server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(path))))
		t.Cleanup(server.Close)
		return server.URL + "/" + filepath.Base(path)
	}
	inLatin := func(manifest string) string {
		text := bytes.Replace(testmedia.ReadFile(t, manifest), []byte("utf-8"), []byte("windows-1252"), 1)
		must(t, os.WriteFile(manifest, text, 0o600))
		return manifest
	}
	subtitles := write(t, "a.srt", "1\n00:00:00,000 --> 00:00:01,000\nFußgänger\n")
	sources = append(sources,
		encoded("a.mp4", sound+"-c:v libx265 -x265-params log-level=none -c:a libmp3lame"),
		encoded("a.webm", sound+"-c:v libvpx -c:a libvorbis"),
		encoded("b.webm", sound+"-c:v libvpx-vp9 -c:a libopus"),
		encoded("a.mkv", "-c:v libaom-av1 -cpu-used 8"),
		encoded("a.webp", "-frames:v 1 -c:v libwebp"),
		encoded("a.png", "-frames:v 1"),
		encoded("a.tiff", "-frames:v 1 -compression_algo deflate"),
		absolute(t, "../ingest/av/testdata/tiled.avif"),
		served(encoded("a.m3u8", "-c:v libx264 -pix_fmt yuv420p")),
		served(inLatin(encoded("a.mpd", "-c:v libx264 -pix_fmt yuv420p"))),
		"lavfi:"+pattern+",drawtext=text=Fußgänger",
		"lavfi:"+pattern+",subtitles="+subtitles,
		"lavfi:"+pattern+",setfield=tff",
		"lavfi:"+pattern+",format=yuv420p10le,setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc",
	)
	text := freePorts + "device: cpu\ndefaults: {deinterlace: true, tone_map: true}\nstreams:\n"
	for i, source := range sources {
		text += fmt.Sprintf("  s%d: {source: %q}\n", i, source)
	}
	config, got := configFile(t, text), t.TempDir()
	want := export(t, config)
	startBare(t, nil, program, "export", config, "--out", got).exits(0)
	isSame := func(a, b []byte) bool {
		return bytes.Equal(decode(t, a).Tensors["image"].Data, decode(t, b).Tensors["image"].Data)
	}
	for i, source := range sources {
		name := fmt.Sprint("s", i)
		if frames := exported(t, got, name); len(frames) == 0 || !slices.EqualFunc(frames, exported(t, want, name), isSame) {
			t.Errorf("%s gives other frames", source)
		}
	}
}

// refusesWhatIsLeftOut leads FFmpeg into the stand-ins that the wheel and the archive both have.
func refusesWhatIsLeftOut(t *testing.T, program string) {
	manifest := testmedia.FFmpeg(t, "a.mpd", "-f lavfi -i testsrc2=s=64x48:d=0.1 -c:v libx264")
	text := strings.Replace(string(testmedia.ReadFile(t, manifest)), "utf-8", "x-unheard-of", 1)
	for source, words := range map[string]string{
		write(t, "a.mpd", text): "leaves out this character set",
		"lavfi:testsrc2,dnn_processing=dnn_backend=openvino:model=m.xml:input=a:output=b": "leaves out FFmpeg's OpenVINO",
		"lavfi:testsrc2,dnn_detect=dnn_backend=openvino:model=m.xml":                      "leaves out FFmpeg's OpenVINO",
		"lavfi:amovie=none:f=alsa,showwaves":                                              "leaves out sound devices",
		"lavfi:amovie=none:f=pulse,showwaves":                                             "leaves out sound devices",
		// These need a device, which a source cannot be given.
		"lavfi:color_vulkan":                        "refuses this filter graph",
		"lavfi:testsrc2,hwupload,scale_vaapi=64:48": "refuses this filter graph",
		"lavfi:testsrc2,vpp_qsv=w=64":               "refuses this filter graph",
	} {
		startBare(t, nil, program, "probe", source).exits(1, words)
	}
}
