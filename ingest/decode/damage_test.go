package decode_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFramesAfterALossAreDroppedOrMarked(t *testing.T) {
	for _, codec := range []string{"h264", "hevc"} {
		camera := (&testmedia.Camera{Codec: codec}).Start(t)
		dropping, marking := View(t, Options{Source: camera.URL}), View(t, Options{Source: camera.URL, KeepDamaged: true})
		camera.Viewer()
		camera.Viewer()
		camera.Send(4, 35, 13, 14, 29) // joined between keyframes, and frames are lost

		frames := dropping.Until(35)
		WantNumbers(t, frames, Span(10, 12), Span(20, 28), Span(30, 35))
		if got, last := dropping.Damaged.Load(), frames[len(frames)-1].Index; got != 6+7+1 || last != 35-4 {
			t.Errorf("%s: %d frames were counted as damaged, and the last has index %d", codec, got, last)
		}
		var sound, marked []int
		for len(sound) == 0 || sound[len(sound)-1] < 35 {
			if frame := <-marking.Frames; frame.Damaged {
				marked = append(marked, int(frame.PTS/(100*time.Millisecond)))
			} else {
				sound = append(sound, frame.Number())
			}
		}
		if !slices.Equal(sound, Numbers(frames)) || !slices.Equal(marked, Span(15, 19)) || marking.Damaged.Load() != 6+2+1 {
			t.Errorf("%s: %v are sound, %v are marked, and %d were dropped", codec, sound, marked, marking.Damaged.Load())
		}
	}
}

var tunings = []string{"", "bframes=2", "bframes=3:b-adapt=0:open-gop=1", "intra-refresh=1:ref=1", "slices=3"}

// Whatever is lost, a frame that is not marked is exactly the one that the camera filmed.
func TestNoDamagedFrameGoesUnmarked(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		for _, tuning := range tunings {
			if codec == "mjpeg" && tuning != "" {
				continue
			}
			footage := testmedia.Footage{Codec: codec, Size: "320x192", Tuning: tuning}.Film(t)
			clean := CleanFrames(t, footage)
			for _, keep := range []bool{false, true} {
				t.Run(fmt.Sprintf("rtsp/%s/%s/%t", codec, tuning, keep), func(t *testing.T) {
					camera := (&testmedia.Camera{Footage: footage}).Start(t)
					v := ViewCounting(t, Options{Source: camera.URL, KeepDamaged: keep})
					camera.Viewer()
					sendLossily(t, v, clean, camera.SendLosing, 13, 13)
				})
			}
			if codec != "mjpeg" {
				t.Run(fmt.Sprintf("udp/%s/%s", codec, tuning), func(t *testing.T) {
					broadcast := (&testmedia.Broadcast{Footage: footage}).Start(t)
					v, n := ViewCounting(t, Options{Source: broadcast.URL}), 0
					v.Join(func() {
						for range 10 {
							broadcast.SendLosing(n, NoLoss)
							n++
						}
					})
					steadyAt := (n/testmedia.CameraFrames + 2) * testmedia.CameraFrames
					sendLossily(t, v, clean, broadcast.SendLosing, n, steadyAt)
				})
			}
		}
	}
}

// sendLossily sends frames from n on, and loses packets from firstLossy on. It ends with laps that lose nothing,
// of which every frame must come.
func sendLossily(t *testing.T, v *Counting, clean map[uint32]int, send func(int, testmedia.Loss), n, firstLossy int) {
	const (
		laps = 6
		// The sender stays only so many frames ahead of the decoder, or a socket's buffer would lose more.
		window = 10
	)
	random, end := rand.New(rand.NewPCG(1, 2)), (firstLossy/testmedia.CameraFrames+laps)*testmedia.CameraFrames
	var frames []Shown
	for due := 0; n < end+2*testmedia.CameraFrames; n++ {
		lost, whole := -1, false
		if n >= firstLossy && n < end && random.IntN(17) == 0 {
			lost, whole = random.IntN(100), random.IntN(3) == 0
		}
		if lost < 0 { // only a whole frame is sure to make a packet
			due = max(due, int(v.Packets.Load())) + 1
		}
		send(n, func(packet, of int) bool { return lost >= 0 && (whole || packet == lost%of) })
		frames = append(frames, v.After(due-window)...)
	}
	run, last := 0, -1
	for _, frame := range frames {
		number, isClean := clean[frame.Sum]
		switch {
		case frame.Damaged:
			run = 0
		case !isClean:
			t.Fatalf("frame %d, at %s, is damaged", frame.Index, frame.PTS)
		case number == (last+1)%testmedia.CameraFrames:
			run++
		default:
			run = 0
		}
		last = number
	}
	if run < testmedia.CameraFrames {
		t.Errorf("only the last %d frames came in order", run)
	}
}

func TestIntraRefreshIsJoinedOnlyAtARecoveryPoint(t *testing.T) {
	// x265 marks none, and what is decoded from the middle of its stream never becomes the picture that it coded.
	for codec, want := range map[string][]int{"h264": Span(19, 49), "hevc": nil} {
		footage := testmedia.Footage{Codec: codec, Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t)
		clean, camera := CleanFrames(t, footage), (&testmedia.Camera{Footage: footage}).Start(t)
		v := View(t, Options{Source: camera.URL, Lossless: true})
		camera.Viewer()
		camera.Send(3, testmedia.CameraFrames) // only the last is a keyframe
		var got []int
		for frame := range v.Frames {
			number, isClean := clean[frame.Sum]
			if isClean && number == 0 {
				break
			}
			got = append(got, number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got frames %v before the keyframe, want %v", codec, got, want)
		}
	}
}

func TestFramesThatARelayLeftOutAreMissed(t *testing.T) {
	for _, codec := range []string{"h264", "hevc"} {
		footage := testmedia.Footage{Codec: codec}.Film(t)
		camera := (&testmedia.Camera{Footage: footage}).Start(t)
		v := View(t, Options{Source: camera.URL})
		camera.Viewer()
		camera.Send(0, 3)
		camera.Send(5, 12) // with no gap in the packets' numbers
		WantNumbers(t, v.Until(12), Span(0, 3), Span(10, 12))
	}
}

func TestAWholeGOPThatARelayLeftOutIsMissed(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := View(t, Options{Source: camera.URL})
	camera.Viewer()
	camera.Send(0, 14)
	camera.Send(25, 32) // whose frame numbers follow on
	WantNumbers(t, v.Until(32), Span(0, 14), Span(30, 32))
}

func TestABrokenJPEGIsDropped(t *testing.T) {
	footage := testmedia.Footage{Codec: "mjpeg", Size: "160x120"}.Film(t)
	clean, camera := CleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
	v := View(t, Options{Source: camera.URL})
	v.Join(func() { camera.Send(0, 0) })
	camera.SendLosing(1, func(int, int) bool { return true })
	camera.Send(2, 2)
	for frame := range v.Frames {
		if number, isClean := clean[frame.Sum]; !isClean || number == 2 {
			if !isClean || v.Damaged.Load() != 1 {
				t.Errorf("clean: %t, with %d dropped", isClean, v.Damaged.Load())
			}
			return
		}
	}
	t.Fatal(<-v.Ended)
}

func TestTheDamageOfAFileIsMarkedUpToTheNextKeyframe(t *testing.T) {
	footage := testmedia.Footage{Size: "320x192"}.Film(t)
	clean := CleanFrames(t, footage)
	data, err := os.ReadFile(footage.Path)
	Must(t, err)
	second := testmedia.Packets(t, footage.Path)[25].Start + demux.TSPacketBytes
	Must(t, os.WriteFile(footage.Path, slices.Delete(data, second, second+2*demux.TSPacketBytes), 0o600))
	for _, threads := range []int{1, 4} {
		frames, err := Read(t, Options{Source: footage.Path, Threads: threads}, -1)
		WantDamageMarked(t, fmt.Sprint(threads, " threads"), clean, frames, err)
		if len(frames) != testmedia.CameraFrames {
			t.Fatalf("%d threads: got %d frames", threads, len(frames))
		}
		for n, frame := range frames {
			isSuspect := n >= 20 && n < 25 // the loss may be noticed while these are in the decoder
			if !isSuspect && frame.Damaged != (n >= 25 && n < 30) {
				t.Errorf("%d threads: frame %d is marked: %t", threads, n, frame.Damaged)
			}
		}
	}
}

func TestDamageInAFileReachesNoUnmarkedFrame(t *testing.T) {
	for name, encoder := range map[string]string{
		"a.mkv": "-c:v libx264 -x264-params open-gop=1 -bf 3 -g 12",
		"a.mpg": "-c:v mpeg2video -bf 2 -g 12 -q:v 3",
	} {
		path := testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=320x192:r=25:d=2 -pix_fmt yuv420p "+encoder)
		clean := CleanFrames(t, &testmedia.Footage{Path: path})
		sound, err := os.ReadFile(path)
		Must(t, err)
		// In MPEG-PS only the first frame of each pack has a known start.
		packets := slices.DeleteFunc(testmedia.Packets(t, path), func(p testmedia.Packet) bool { return p.Start == 0 })
		for _, packet := range packets[len(packets)/2-2:][:4] {
			data := slices.Clone(sound)
			clear(data[packet.Middle():][:700])
			Must(t, os.WriteFile(path, data, 0o600))
			for _, threads := range []int{1, 2, 4, 4, 4} {
				frames, err := Read(t, Options{Source: path, Threads: threads}, -1)
				WantDamageMarked(t, fmt.Sprintf("%s at %+v with %d threads", name, packet, threads), clean, frames, err)
			}
		}
	}
}

func TestASkippedH265SliceIsDamage(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192", Tuning: "slices=3"}.Film(t)
	raw := testmedia.FFmpeg(t, "a.hevc", "-i "+footage.Path+" -c copy")
	data, err := os.ReadFile(raw)
	Must(t, err)
	// A later slice of a predicted frame starts with a zero bit. This makes it name a parameter set that is missing.
	frame := data[testmedia.Packets(t, raw)[25].Start:]
	frame[regexp.MustCompile(`\x00\x00\x01\x02\x01[\x00-\x7f]`).FindIndex(frame)[1]-1] = 0x08
	Must(t, os.WriteFile(raw, data, 0o600))
	for _, threads := range []int{1, 4} {
		frames, err := Read(t, Options{Source: raw, Threads: threads}, -1)
		isMarked := slices.ContainsFunc(frames, func(f Seen) bool { return f.Damaged })
		if ingest.Reason(err) != failure.Damaged || !isMarked || frames[len(frames)-1].Damaged {
			t.Errorf("%d threads: %d frames, and %v", threads, len(frames), err)
		}
	}
}

func TestFFmpegsRTSPClientPassesNoDamageEither(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	camera, n := (&testmedia.Camera{Footage: footage}).Start(t), 0
	v := ViewCounting(t, Options{
		Source: camera.URL, RTSPClient: "ffmpeg", RTSPTransport: "udp", FFmpeg: map[string]string{"reorder_queue_size": "4"},
	})
	v.Join(func() {
		camera.Send(n, n+9)
		n += 10
	})
	sendLossily(t, v, CleanFrames(t, footage), camera.SendLosing, n, n)
}

// The camera's clock says that it films 90,000 frames a second.
func TestThreadsAreAddedOnlyWhenOneCannotKeepUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	// A hurried camera's time is that of its sending, so its frames must take far longer to decode than to send.
	footage := testmedia.Footage{Scene: testmedia.Numbered(testmedia.CameraFrames, 10) + ",pad=1920:1088"}.Film(t)
	clean := CleanFrames(t, footage)
	for _, hurried := range []bool{false, true} {
		camera := (&testmedia.Camera{Footage: footage}).Start(t)
		var log bytes.Buffer
		v := View(t, Options{Source: camera.URL, Lossless: true, Log: slog.New(slog.NewTextHandler(&log, nil))})
		camera.Viewer()
		for n := range 4 * decode.LoadFrames {
			camera.Send(n, n)
			if hurried {
				camera.Jump(-100*time.Millisecond + time.Second/90000 + 1)
			}
		}
		for n := range 3 * decode.LoadFrames {
			if frame := <-v.Frames; clean[frame.Sum] != n%testmedia.CameraFrames {
				t.Fatalf("frame %d is missing", n)
			}
		}
		camera.Disconnect()
		v.Until(-1)
		if hasThreads := strings.Contains(log.String(), "several will decode"); hasThreads != hurried {
			t.Errorf("hurried %t, and threads %t", hurried, hasThreads)
		}
	}
}
