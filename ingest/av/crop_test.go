package av_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestAContainersCropIsApplied(t *testing.T) {
	t.Parallel()
	const path = "testdata/cropped.mov"
	for _, path := range []string{path, testmedia.FFmpeg(t, "cropped.mkv", "-i "+path+" -c copy")} {
		frames := readEveryWay(t, Options{Source: path})
		wantSize(t, frames[39].Format, 64, 48)
		wantPixels(t, frames, "-i "+path)
	}
}

func TestOddCropsAreRoundedAsInFFmpeg(t *testing.T) {
	t.Parallel()
	for encoder, want := range map[string][2]int{
		"-pix_fmt yuv420p": {50, 32}, "-pix_fmt yuv422p10le": {50, 33}, "-pix_fmt yuv444p": {51, 33}, "-c:v png": {51, 33},
		"-pix_fmt yuv420p -bsf:v h264_metadata=crop_left=4:crop_top=2": {50, 32},
	} {
		t.Run(encoder, func(t *testing.T) {
			t.Parallel()
			whole := testmedia.FFmpeg(t, "whole.mov", "-f lavfi -i testsrc=s=64x48:d=0.2,setsar=2 "+encoder)
			whole = testmedia.FFmpeg(t, "whole.mov", "-i "+whole+" -c copy") // which has the size after the codec's crop
			full := ReadAll(t, Options{Source: whole})[0].Format
			path := testmedia.AddToSampleEntry(t, whole, testmedia.Aperture(int32(full.Width), int32(full.Height), 3, 5, 51, 33))
			frames := readEveryWay(t, Options{Source: path})
			wantSize(t, frames[0].Format, want[0], want[1])
			wantPixels(t, frames, "-i "+path)
			if got := frames[0].Format.PixelAspect; got != 2 {
				t.Errorf("the pixel aspect is %g", got)
			}
		})
	}
}

func TestACropComesBeforeTheTurn(t *testing.T) {
	t.Parallel()
	whole := testmedia.FFmpeg(t, "whole.mp4", "-f lavfi -i testsrc=s=64x48:d=0.2 -pix_fmt yuv420p")
	turned := testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+whole+" -c copy")
	path := testmedia.AddToSampleEntry(t, turned, testmedia.Aperture(64, 48, 2, 8, 40, 30))
	frames := readEveryWay(t, Options{Source: path})
	wantSize(t, frames[0].Format, 30, 40)
	wantPixels(t, frames, "-i "+path)
	wantPixels(t, readEveryWay(t, Options{Source: path, Picture: asStored}), "-noautorotate -i "+path)
}

func TestACropThatLeavesNothingIsIgnored(t *testing.T) {
	t.Parallel()
	whole := testmedia.FFmpeg(t, "whole.mp4", "-f lavfi -i testsrc=s=64x48:d=0.2 -pix_fmt yuv420p")
	// This container claims frames of 640x480, and keeps a part that lies outside the true ones.
	lying := bytes.ReplaceAll(testmedia.ReadFile(t, whole), []byte{0, 64, 0, 48}, []byte{2, 128, 1, 224})
	larger := testmedia.WriteFile(t, "lying.mp4", lying)
	for i, path := range []string{
		testmedia.AddToSampleEntry(t, larger, testmedia.Aperture(640, 480, 99, 0, 99, 480)),
		testmedia.AddToSampleEntry(t, whole, testmedia.Aperture(64, 48, 8, 8, 1, 1)),
		testmedia.AddToSampleEntry(t, whole, testmedia.Aperture(64, 48, 0, 0, 0, 0)),
		testmedia.AddToSampleEntry(t, whole, testmedia.Aperture(64, 48, -8, 0, 900, 40)),
		testmedia.AddToSampleEntry(t, whole, testmedia.Box("clap", make([]byte, 32))),
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { wantPixels(t, readEveryWay(t, Options{Source: path}), "-i "+whole) })
	}
}
