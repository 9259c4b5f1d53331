package av_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// compare holds a frame to the RGB that the ffmpeg program makes of the same file.
func compare(t *testing.T, path string, limit float64) {
	t.Helper()
	got := ReadAll(t, Options{Source: path})[0]
	const exactly = " -frames:v 1 -sws_flags neighbor+accurate_rnd+full_chroma_int+bitexact -pix_fmt rgb24"
	want, err := os.ReadFile(testmedia.FFmpeg(t, "want.rgb", "-i "+path+exactly))
	if err != nil || len(want) != len(got.RGB) {
		t.Fatalf("ffmpeg gives %d bytes and we %d (%v)", len(want), len(got.RGB), err)
	}
	if worst, bias := plantest.Difference(tensor.Uint8, got.RGB, want); worst > limit || math.Abs(bias) > 0.6 {
		t.Errorf("off by %g levels, on average %.2f", worst, bias)
	}
}

func TestPixelFormatsGiveTrueColours(t *testing.T) {
	const picture = "-f lavfi -i testsrc=s=64x48 -frames:v 1 "
	for _, format := range strings.Fields(`yuv420p yuv422p yuv444p yuv411p yuv440p nv12 nv21 yuyv422 uyvy422 yuva420p
		yuv420p10le yuv422p10le yuv444p12le yuv420p10be gray gray16be monob
		rgb24 bgr24 rgba argb bgr0 gbrp gbrp10le rgb48be rgb565le pal8`) {
		t.Run(format, func(t *testing.T) {
			compare(t, testmedia.FFmpeg(t, "p.nut", picture+"-c:v rawvideo -pix_fmt "+format), 2)
		})
	}
	for name, arguments := range map[string]string{
		"bt709.mkv":     "-vf format=rgb24,scale=out_color_matrix=bt709 -c:v ffv1 -pix_fmt yuv420p",
		"bt2020.mkv":    "-vf format=rgb24,scale=out_color_matrix=bt2020:out_range=full -c:v ffv1 -pix_fmt yuv444p10le",
		"full.jpg":      "-pix_fmt yuvj422p",
		"bottom-up.avi": "-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1",
		"picture.bmp":   "",
		"palette.gif":   "",
		"cropped.mp4":   "-pix_fmt yuv420p -bsf:v h264_metadata=crop_left=6:crop_top=2",
	} {
		t.Run(name, func(t *testing.T) { compare(t, testmedia.FFmpeg(t, name, picture+arguments), 2) })
	}
}

func TestAllEightOrientationsComeUpright(t *testing.T) {
	stored := testmedia.FFmpeg(t, "stored.mov", "-f lavfi -i testsrc=s=64x48 -frames:v 1 -c:v png")
	for _, flip := range []string{"", "-display_hflip"} {
		for angle := 0; angle < 360; angle += 90 {
			turning := fmt.Sprintf("-display_rotation %d %s -i %s -c copy", angle, flip, stored)
			compare(t, testmedia.FFmpeg(t, "turned.mov", turning), 0)
		}
	}
}

func TestOddSizesAndInterlacingKeepTrueColours(t *testing.T) {
	compare(t, testmedia.FFmpeg(t, "odd.nut", "-f lavfi -i testsrc=s=63x47 -frames:v 1 -c:v rawvideo -pix_fmt yuv444p"), 2)
	const orange = "-f lavfi -i color=orange:s=64x48,format=rgb24,crop=63:47"
	compare(t, testmedia.FFmpeg(t, "odd.nut", orange+" -frames:v 1 -c:v rawvideo -pix_fmt yuv420p"), 2)
	const interlaced = "-f lavfi -i testsrc=s=64x48:d=1,interlace -pix_fmt yuv420p -flags +ilme+ildct"
	compare(t, testmedia.FFmpeg(t, "fields.mp4", interlaced), 2)
}

func TestThePixelsAspectIsReadFromTheContainerOrTheCodec(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 1, 10)
	for path, want := range map[string]float64{
		clip: 0,
		testmedia.FFmpeg(t, "codec.h264", "-i "+clip+" -vf setsar=2"):           2,
		testmedia.FFmpeg(t, "container.mkv", "-i "+clip+" -c copy -aspect 2:3"): 0.5,
	} {
		if got := ReadAll(t, Options{Source: path})[0].Format; got.PixelAspect != want || got.Width != 64 {
			t.Errorf("%s is %+v", path, got)
		}
	}
}

// Each file is small, and claims to be more than its decoder may allocate.
func TestAFrameOverTheLimitIsRefusedBeforeItIsAllocated(t *testing.T) {
	jpeg, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i color=s=64x48 -frames:v 1"))
	Must(t, err)
	for _, side := range []uint16{16000, 60000} {
		size := jpeg[bytes.Index(jpeg, []byte{0xff, 0xc0})+5:]
		binary.BigEndian.PutUint16(size, side)
		binary.BigEndian.PutUint16(size[2:], side)
		for _, content := range [][]byte{
			slices.Insert(slices.Clone(jpeg), len(jpeg)-2, make([]byte, 1<<20)...),
			fmt.Appendf(nil, "YUV4MPEG2 W%d H%[1]d F1:1\nFRAME\n", side),
			fmt.Appendf(nil, "P5\n%d %[1]d\n255\n%64s", side, ""),
		} {
			path := filepath.Join(t.TempDir(), "huge")
			Must(t, os.WriteFile(path, content, 0o600))
			View(t, Options{Source: path}).WantFailure(failure.OverLimit, fmt.Sprintf("x%d is over the limit", side))
		}
	}
}
