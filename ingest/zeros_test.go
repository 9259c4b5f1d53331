package ingest

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// In this file 700 bytes of an H.264 frame are zeros. The decoder says nothing, and gives twelve wrong frames.
const zeroedBlock = "testdata/zeroed-block.mkv"

func TestZerosThatDecodeWithNoErrorAreDamage(t *testing.T) {
	for _, threads := range []int{1, 4} {
		frames, err := read(t, Options{Source: zeroedBlock, Threads: threads}, -1)
		var marked []int
		for _, frame := range frames {
			if frame.Damaged {
				marked = append(marked, int(frame.Index))
			}
		}
		if Reason(err) != damaged || len(frames) != 50 || !slices.Equal(marked, span(24, 35)) {
			t.Errorf("%d threads: of %d frames %v are marked, and the error is %v", threads, len(frames), marked, err)
		}
	}
	if _, err := read(t, Options{Source: zeroedBlock, KeyframesOnly: true}, -1); Reason(err) != damaged {
		t.Errorf("with only keyframes, got %v", err)
	}
	if _, _, err := indexed(t, zeroedBlock); err == nil || !strings.Contains(err.Error(), errZeroed.Error()) {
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
			clean := cleanFrames(t, &testmedia.Footage{Path: path})
			sound, err := os.ReadFile(path)
			must(t, err)
			for i, packet := range testmedia.Packets(t, path)[:15] {
				data := slices.Clone(sound)
				clear(data[packet.Middle():][:packet.Size/4])
				must(t, os.WriteFile(path, data, 0o600))
				frames, err := read(t, Options{Source: path, Threads: 1 + i%2*3}, -1)
				wantDamageMarked(t, fmt.Sprint("packet ", i), clean, frames, err)
			}
		})
	}
}

func wantDamageMarked(t *testing.T, place string, clean map[uint32]int, frames []seen, err error) {
	t.Helper()
	if Reason(err) != damaged {
		t.Errorf("%s: got %d frames, and %v", place, len(frames), err)
	}
	for _, frame := range frames {
		if _, isClean := clean[frame.sum]; !isClean && !frame.Damaged {
			t.Errorf("%s: frame %d is wrong, and not marked", place, frame.Index)
		}
	}
}

func TestZerosThatPadAFrameAreNoDamage(t *testing.T) {
	path := testmedia.Clip(t, "bare.h264", 25, 10)
	sound, err := os.ReadFile(path)
	must(t, err)
	packets := testmedia.Packets(t, path)
	for name, padding := range map[string][]byte{
		"zeros":                make([]byte, 500),
		"a recorder's trailer": {'t', 'a', 'i', 'l', 0, 0, 0, 0, 0, 0, 0, 9, 9},
	} {
		var padded []byte
		for _, packet := range packets {
			padded = slices.Concat(padded, sound[packet.Start:][:packet.Size], padding)
		}
		must(t, os.WriteFile(path, padded, 0o600))
		frames, err := read(t, Options{Source: path}, -1)
		if err != nil || len(frames) != 25 || slices.ContainsFunc(frames, func(f seen) bool { return f.Damaged }) {
			t.Errorf("%s: got %d frames, and %v", name, len(frames), err)
		}
	}
}

func FuzzZeroedBlocks(f *testing.F) {
	f.Add([]byte{0, 0, 1, 0x65, 0x88, 0, 0, 0, 7}, uint8(0))
	f.Add(slices.Concat([]byte{0, 99, 0x26, 1, 0, 0, 0}, bytes.Repeat([]byte{7}, 94)), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, lengthBytes uint8) {
		for _, name := range []string{"h264", "hevc"} {
			r := roleReader{name: name, lengthBytes: int(lengthBytes % 5)}
			if r.hasZeroedBlock(data) && r.lengthBytes == 0 && !bytes.Contains(data, threeZeros) {
				t.Errorf("%s: zeros were found where there are none", name)
			}
		}
	})
}
