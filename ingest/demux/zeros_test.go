package demux_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// In this file 700 bytes of an H.264 frame are zeros. The decoder says nothing, and gives twelve wrong frames.
const zeroedBlock = "testdata/zeroed-block.mkv"

func TestZerosThatDecodeWithNoErrorAreDamage(t *testing.T) {
	for _, threads := range []int{1, 4} {
		frames, err := Read(t, Options{Source: zeroedBlock, Threads: threads}, -1)
		var marked []int
		for _, frame := range frames {
			if frame.Damaged {
				marked = append(marked, int(frame.Index))
			}
		}
		if ingest.Reason(err) != failure.Damaged || len(frames) != 50 || !slices.Equal(marked, Span(24, 35)) {
			t.Errorf("%d threads: of %d frames %v are marked, and the error is %v", threads, len(frames), marked, err)
		}
	}
	if _, err := Read(t, Options{Source: zeroedBlock, KeyframesOnly: true}, -1); ingest.Reason(err) != failure.Damaged {
		t.Errorf("with only keyframes, got %v", err)
	}
	source, err := ingest.New(Options{Source: zeroedBlock})
	Must(t, err)
	_, err = source.Index(t.Context())
	if err == nil || !strings.Contains(err.Error(), "a block of zeros has replaced part of a frame") {
		t.Errorf("as a dataset, got %v", err)
	}
}

// The zeros are placed by the file's packets, so the encoder's exact bytes do not matter.
func TestZerosInAnyFrameReachNoUnmarkedFrame(t *testing.T) {
	const (
		noise = "-f lavfi -i testsrc2=s=160x96:r=25:d=1,noise=alls=30:allf=t -pix_fmt yuv420p "
		h264  = "-c:v libx264 -qp 20 -x264-params open-gop=1:scenecut=0 -bf 3 -g 12"
		h265  = "-c:v libx265 -preset ultrafast -x265-params log-level=none:qp=20:keyint=12:scenecut=0"
	)
	for name, encoder := range map[string]string{
		"h264.mkv": h264, "h264.mp4": h264, "h264.ts": h264, "h264.avi": h264, "h264.flv": h264, "bare.h264": h264,
		"h265.mkv": h265, "h265.mp4": h265, "h265.ts": h265, "bare.hevc": h265,
	} {
		t.Run(name, func(t *testing.T) {
			path := testmedia.FFmpeg(t, name, noise+encoder)
			clean := CleanFrames(t, &testmedia.Footage{Path: path})
			sound, err := os.ReadFile(path)
			Must(t, err)
			for i, packet := range testmedia.Packets(t, path)[:15] {
				data := slices.Clone(sound)
				clear(data[packet.Middle():][:packet.Size/4])
				Must(t, os.WriteFile(path, data, 0o600))
				frames, err := Read(t, Options{Source: path, Threads: 1 + i%2*3}, -1)
				WantDamageMarked(t, fmt.Sprint("packet ", i), clean, frames, err)
			}
		})
	}
}

func TestZerosThatPadAFrameAreNoDamage(t *testing.T) {
	path := testmedia.Clip(t, "bare.h264", 25, 10)
	sound, err := os.ReadFile(path)
	Must(t, err)
	packets := testmedia.Packets(t, path)
	for name, padding := range map[string][]byte{
		"zeros":                make([]byte, 500),
		"a recorder's trailer": {'t', 'a', 'i', 'l', 0, 0, 0, 0, 0, 0, 0, 9, 9},
	} {
		var padded []byte
		for _, packet := range packets {
			padded = slices.Concat(padded, sound[packet.Start:][:packet.Size], padding)
		}
		Must(t, os.WriteFile(path, padded, 0o600))
		frames, err := Read(t, Options{Source: path}, -1)
		if err != nil || len(frames) != 25 || slices.ContainsFunc(frames, func(f Seen) bool { return f.Damaged }) {
			t.Errorf("%s: got %d frames, and %v", name, len(frames), err)
		}
	}
}
