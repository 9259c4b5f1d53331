package decode_test

import (
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// byFFmpeg plays a camera with FFmpeg's client up to the last frame of its third lap, and returns the frames' numbers.
// It fails at a wrong one.
func byFFmpeg(t *testing.T, camera *testmedia.OddCamera, clean map[uint32]int) (numbers []int) {
	const laps, last = 3, testmedia.CameraFrames - 1
	camera.Pace = 4 * time.Millisecond
	v := View(t, Options{Source: camera.Start(t).URL, RTSPClient: ingest.ClientFFmpeg, Lossless: true})
	for frame := range v.Frames {
		number, isClean := clean[frame.Sum]
		if !isClean {
			t.Fatalf("the frame after %v is wrong", numbers)
		}
		numbers = append(numbers, number)
		if number == last && frame.PTS.Seconds() > (laps-1)*testmedia.CameraFrames/10 {
			return numbers
		}
	}
	t.Fatal(<-v.Ended)
	return nil
}

func TestFFmpegsClientPassesNoFrameThatADisconnectionHasCut(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage := testmedia.Footage{Codec: codec, Size: "320x192"}.Film(t)
		clean := CleanFrames(t, footage)
		for _, last := range []int{5, 30, 33} { // at the first, FFmpeg is still examining the stream
			camera := (&testmedia.OddCamera{Footage: footage}).Start(t)
			v := View(t, Options{Source: camera.URL, RTSPClient: ingest.ClientFFmpeg, Lossless: true})
			disconnect := camera.Viewer()
			camera.Send(0, last-1)
			camera.SendLosing(last, func(packet, of int) bool { return packet == of-1 })
			disconnect()
			frames := v.Until(-1)
			for i, frame := range frames {
				if _, isClean := clean[frame.Sum]; !isClean {
					t.Errorf("%s, cut in frame %d: frame %d is wrong", codec, last, i)
				}
			}
			if len(frames) < last {
				t.Errorf("%s, cut in frame %d: only %d came", codec, last, len(frames))
			}
		}
	}
}

func TestFFmpegsClientNoticesEachLostPacket(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage := testmedia.Footage{Codec: codec, Size: "320x192"}.Film(t)
		clean := CleanFrames(t, footage)
		for _, refused := range []string{"TCP", "UDP"} {
			for place, name := range []string{"first", "middle", "last"} {
				t.Run(codec+"/no "+refused+"/"+name, func(t *testing.T) {
					t.Parallel()
					lose := func(_ *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
						// FFmpeg is still examining the stream at the first, and the others lie around keyframes.
						if at := place * (len(packets) - 1) / 2; slices.Contains([]int{0, 11, 33, 49, 70, 85}, n) {
							return slices.Delete(packets, at, at+1)
						}
						return packets
					}
					camera := &testmedia.OddCamera{Footage: footage, Refuses: refused, Quirks: []testmedia.Quirk{{Numbered: lose}}}
					if numbers := byFFmpeg(t, camera, clean); len(numbers) < 90 {
						t.Errorf("only %v came", numbers)
					}
				})
			}
		}
	}
}

func TestFFmpegsClientPlaysOddSequenceNumbersOverTCP(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	clean := CleanFrames(t, footage)
	for name, number := range map[string]func(sound, frame, inFrame uint16) uint16{
		"sound":                func(n, _, _ uint16) uint16 { return n },
		"that wrap":            func(n, _, _ uint16) uint16 { return n - 1100 },
		"always zero":          func(_, _, _ uint16) uint16 { return 0 },
		"always the same":      func(_, _, _ uint16) uint16 { return 7 },
		"in steps of two":      func(n, _, _ uint16) uint16 { return 2 * n },
		"little-endian":        func(n, _, _ uint16) uint16 { return bits.ReverseBytes16(n) },
		"shared with sound":    func(n, frame, _ uint16) uint16 { return n + frame*2/3 },
		"anew with each frame": func(_, _, n uint16) uint16 { return n + 1 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			renumber := func(_ *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
				for i, p := range packets {
					p.SequenceNumber = number(p.SequenceNumber, uint16(n), uint16(i))
				}
				return packets
			}
			camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{{Numbered: renumber}}}
			want := slices.Repeat(Span(0, testmedia.CameraFrames-1), 3)
			if numbers := byFFmpeg(t, camera, clean); !slices.Equal(numbers, want) {
				t.Errorf("got %v", numbers)
			}
		})
	}
}

func TestFFmpegsClientNoticesALossAmongOddSequenceNumbers(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	clean := CleanFrames(t, footage)
	for name, change := range map[string]func(v *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet{
		"shared with sound": func(v *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			v.Sequence += 2
			if n == 60 {
				return slices.Delete(packets, len(packets)-2, len(packets)-1)
			}
			return packets
		},
		"that step back": func(v *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if n == 60 { // FFmpeg drops the end of this frame
				packets[len(packets)-1].SequenceNumber -= 2
				v.Sequence -= 2
			}
			return packets
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{{Numbered: change}}}
			if numbers := byFFmpeg(t, camera, clean); len(numbers) != 140 {
				t.Errorf("got %v", numbers)
			}
		})
	}
}
