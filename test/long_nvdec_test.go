//go:build cuda && long

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestLongCUDANVDECKeepsOnlySomeFormats(t *testing.T) {
	withNVDEC(t)
	var sizes []byte
	for width := 48; width < 48+7*16; width += 16 {
		clip := testmedia.FFmpeg(t, "a.h264", fmt.Sprintf("-f lavfi -i testsrc=s=%dx16:d=0.1 -pix_fmt yuv420p -bf 0", width))
		sizes = append(sizes, testmedia.ReadFile(t, clip)...)
	}
	count := watchDriver(t)
	source := testmedia.WriteFile(t, "sizes.h264", sizes)
	p := startDaemon(t, freePorts+"device: cuda\nstreams: {s: {source: %q, decoder: nvdec, loop: true}}", source)
	p.await("decoder=nvdec")
	testnats.Eventually(t, "it has played twice", func() bool { return count("decoders_made") > 14 })
	if alive := count("decoders_made") - count("decoders_destroyed"); alive > 6 { // four are idle, and two at a change
		t.Errorf("%d decoders are alive", alive)
	}
	p.terminate()
}

// Wheels and other bundles give their libraries names of their own.
func TestLongCUDANVDECKeepsItsDecoderWithARenamedLibavcodec(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	library := regexp.MustCompile(`/\S+/libavcodec\.so\S*`).Find(testmedia.ReadFile(t, "/proc/self/maps"))
	renamed := filepath.Join(t.TempDir(), "codecs.so")
	must(t, os.Symlink(string(library), renamed))
	t.Setenv("LD_PRELOAD", renamed)
	t.Setenv("LD_LIBRARY_PATH", os.Getenv("LD_LIBRARY_PATH")+":"+filepath.Dir(string(library))) // for those it needs
	count := watchDriver(t)
	exportDataset(t, clip, "decoder: nvdec, workers: 1, clip: {frames: 1}, per_video: 4, shuffle: true")
	checkDecoders(t, count, 1)
}
