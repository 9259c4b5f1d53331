package ingest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

func TestFramesAfterALossAreDroppedOrMarked(t *testing.T) {
	for _, codec := range []string{"h264", "hevc"} {
		camera := (&testmedia.Camera{Codec: codec}).Start(t)
		dropping, marking := view(t, Options{Source: camera.URL}), view(t, Options{Source: camera.URL, KeepDamaged: true})
		camera.Viewer()
		camera.Viewer()
		camera.Send(4, 35, 13, 14, 29) // joined between keyframes, and frames are lost

		frames := dropping.until(35)
		wantNumbers(t, frames, span(10, 12), span(20, 28), span(30, 35))
		if got, last := dropping.damaged.Load(), frames[len(frames)-1].Index; got != 6+7+1 || last != 35-4 {
			t.Errorf("%s: %d frames were counted as damaged, and the last has index %d", codec, got, last)
		}
		var sound, marked []int
		for len(sound) == 0 || sound[len(sound)-1] < 35 {
			if frame := <-marking.frames; frame.Damaged {
				marked = append(marked, int(frame.PTS/(100*time.Millisecond)))
			} else {
				sound = append(sound, frame.number())
			}
		}
		if !slices.Equal(sound, numbers(frames)) || !slices.Equal(marked, span(15, 19)) || marking.damaged.Load() != 6+2+1 {
			t.Errorf("%s: %v are sound, %v are marked, and %d were dropped", codec, sound, marked, marking.damaged.Load())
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
			clean := cleanFrames(t, footage)
			for _, keep := range []bool{false, true} {
				t.Run(fmt.Sprintf("rtsp/%s/%s/%t", codec, tuning, keep), func(t *testing.T) {
					camera := (&testmedia.Camera{Footage: footage}).Start(t)
					v := viewCounting(t, Options{Source: camera.URL, KeepDamaged: keep})
					camera.Viewer()
					sendLossily(t, v, clean, camera.SendLosing, 13, 13)
				})
			}
			if codec != "mjpeg" {
				t.Run(fmt.Sprintf("udp/%s/%s", codec, tuning), func(t *testing.T) {
					broadcast := (&testmedia.Broadcast{Footage: footage}).Start(t)
					v, n := viewCounting(t, Options{Source: broadcast.URL}), 0
					v.join(func() {
						for range 10 {
							broadcast.SendLosing(n, noLoss)
							n++
						}
					})
					steadyAt := (n/testmedia.CameraFrames+1)*testmedia.CameraFrames + steadyFrames
					sendLossily(t, v, clean, broadcast.SendLosing, n, steadyAt)
				})
			}
		}
	}
}

// sendLossily sends frames from n on, and loses packets from firstLossy on. It ends with laps that lose nothing,
// of which every frame must come.
func sendLossily(t *testing.T, v *counting, clean map[uint32]int, send func(int, testmedia.Loss), n, firstLossy int) {
	const (
		laps = 6
		// The sender stays only so many frames ahead of the decoder, or a socket's buffer would lose more.
		window = 10
	)
	random, end := rand.New(rand.NewPCG(1, 2)), (firstLossy/testmedia.CameraFrames+laps)*testmedia.CameraFrames
	var frames []shown
	for due := 0; n < end+2*testmedia.CameraFrames; n++ {
		lost, whole := -1, false
		if n >= firstLossy && n < end && random.IntN(17) == 0 {
			lost, whole = random.IntN(100), random.IntN(3) == 0
		}
		if lost < 0 { // only a whole frame is sure to make a packet
			due = max(due, int(v.packets.Load())) + 1
		}
		send(n, func(packet, of int) bool { return lost >= 0 && (whole || packet == lost%of) })
		frames = append(frames, v.after(due-window)...)
	}
	run, last := 0, -1
	for _, frame := range frames {
		number, isClean := clean[frame.sum]
		switch {
		case frame.damaged:
			run = 0
		case !isClean:
			t.Fatalf("frame %d, at %s, is damaged", frame.index, frame.pts)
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
	for codec, want := range map[string][]int{"h264": span(19, 49), "hevc": nil} {
		footage := testmedia.Footage{Codec: codec, Size: "320x192", Tuning: "intra-refresh=1:ref=1"}.Film(t)
		clean, camera := cleanFrames(t, footage), (&testmedia.Camera{Footage: footage}).Start(t)
		v := view(t, Options{Source: camera.URL, Lossless: true})
		camera.Viewer()
		camera.Send(3, testmedia.CameraFrames) // only the last is a keyframe
		var got []int
		for frame := range v.frames {
			number, isClean := clean[frame.sum]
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
		v := view(t, Options{Source: camera.URL})
		camera.Viewer()
		camera.Send(0, 3)
		camera.Send(5, 12) // with no gap in the packets' numbers
		wantNumbers(t, v.until(12), span(0, 3), span(10, 12))
	}
}

func TestAWholeGOPThatARelayLeftOutIsMissed(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := view(t, Options{Source: camera.URL})
	camera.Viewer()
	camera.Send(0, 14)
	camera.Send(25, 32) // whose frame numbers follow on
	wantNumbers(t, v.until(32), span(0, 14), span(30, 32))
}

func TestACameraThatOftenPausesIsNotSuspectedForLong(t *testing.T) {
	var p pauses
	for burst := range 50 {
		for range 12 {
			if p.isUnusual(100 * time.Millisecond) {
				t.Fatal("its usual step is taken for a pause")
			}
		}
		if p.isUnusual(time.Second) && burst > 8 {
			t.Fatalf("pause %d is still unusual", burst)
		}
	}
}

func TestABrokenJPEGIsDropped(t *testing.T) {
	footage := testmedia.Footage{Codec: "mjpeg", Size: "160x120"}.Film(t)
	clean, camera := cleanFrames(t, footage), (&testmedia.WebCamera{Footage: footage}).Start(t)
	v := view(t, Options{Source: camera.URL})
	v.join(func() { camera.Send(0, 0) })
	camera.SendLosing(1, func(int, int) bool { return true })
	camera.Send(2, 2)
	for frame := range v.frames {
		if number, isClean := clean[frame.sum]; !isClean || number == 2 {
			if !isClean || v.damaged.Load() != 1 {
				t.Errorf("clean: %t, with %d dropped", isClean, v.damaged.Load())
			}
			return
		}
	}
	t.Fatal(<-v.ended)
}

func TestTheDamageOfAFileIsMarkedUpToTheNextKeyframe(t *testing.T) {
	footage := testmedia.Footage{Size: "320x192"}.Film(t)
	clean := cleanFrames(t, footage)
	data, err := os.ReadFile(footage.Path)
	must(t, err)
	second := testmedia.Packets(t, footage.Path)[25].Start + tsPacketBytes
	must(t, os.WriteFile(footage.Path, slices.Delete(data, second, second+2*tsPacketBytes), 0o600))
	for _, threads := range []int{1, 4} {
		frames, err := read(t, Options{Source: footage.Path, Threads: threads}, -1)
		wantDamageMarked(t, fmt.Sprint(threads, " threads"), clean, frames, err)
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
		clean := cleanFrames(t, &testmedia.Footage{Path: path})
		sound, err := os.ReadFile(path)
		must(t, err)
		// In MPEG-PS only the first frame of each pack has a known start.
		packets := slices.DeleteFunc(testmedia.Packets(t, path), func(p testmedia.Packet) bool { return p.Start == 0 })
		for _, packet := range packets[len(packets)/2-2:][:4] {
			data := slices.Clone(sound)
			clear(data[packet.Middle():][:700])
			must(t, os.WriteFile(path, data, 0o600))
			for _, threads := range []int{1, 2, 4, 4, 4} {
				frames, err := read(t, Options{Source: path, Threads: threads}, -1)
				wantDamageMarked(t, fmt.Sprintf("%s at %+v with %d threads", name, packet, threads), clean, frames, err)
			}
		}
	}
}

func TestFramesThatADemuxerPassesOverAreDamage(t *testing.T) {
	path := testmedia.FFmpeg(t, "n.mkv", "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+" -cluster_time_limit 500")
	data, err := os.ReadFile(path)
	must(t, err)
	cluster := bytes.LastIndex(data, []byte{0x1f, 0x43, 0xb6, 0x75})
	clear(data[cluster:][:8])
	must(t, os.WriteFile(path, data, 0o600))
	if frames, err := read(t, Options{Source: path}, -1); Reason(err) != damaged || len(frames) == 30 {
		t.Errorf("%d frames, and %v", len(frames), err)
	}
}

func TestRecordingsThatCatHasJoinedAreSound(t *testing.T) {
	for _, path := range []string{testmedia.Clip(t, "n.ts", 25, 10), testmedia.Footage{Codec: "hevc"}.Film(t).Path} {
		once := numbers(readAll(t, Options{Source: path}))
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, bytes.Repeat(data, 3), 0o600))
		frames := readAll(t, Options{Source: path, Threads: 2})
		if wantNumbers(t, frames, once, once, once); slices.ContainsFunc(frames, func(f seen) bool { return f.Damaged }) {
			t.Errorf("%s has marked frames", path)
		}
	}
}

func TestASkippedH265SliceIsDamage(t *testing.T) {
	raw := testmedia.FFmpeg(t, "a.hevc", "-i "+testmedia.Footage{Codec: "hevc", Size: "320x192", Tuning: "slices=3"}.Film(t).Path+" -c copy")
	data, err := os.ReadFile(raw)
	must(t, err)
	// A later slice of a predicted frame starts with a zero bit. This makes it name a parameter set that is missing.
	frame := data[testmedia.Packets(t, raw)[25].Start:]
	frame[regexp.MustCompile(`\x00\x00\x01\x02\x01[\x00-\x7f]`).FindIndex(frame)[1]-1] = 0x08
	must(t, os.WriteFile(raw, data, 0o600))
	for _, threads := range []int{1, 4} {
		frames, err := read(t, Options{Source: raw, Threads: threads}, -1)
		if Reason(err) != damaged || !slices.ContainsFunc(frames, func(f seen) bool { return f.Damaged }) || frames[len(frames)-1].Damaged {
			t.Errorf("%d threads: %d frames, and %v", threads, len(frames), err)
		}
	}
}

func TestFFmpegsRTSPClientPassesNoDamageEither(t *testing.T) {
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	camera, n := (&testmedia.Camera{Footage: footage}).Start(t), 0
	v := viewCounting(t, Options{
		Source: camera.URL, RTSPByFFmpeg: true, RTSPTransport: "udp", FFmpeg: map[string]string{"reorder_queue_size": "4"},
	})
	v.join(func() {
		camera.Send(n, n+9)
		n += 10
	})
	sendLossily(t, v, cleanFrames(t, footage), camera.SendLosing, n, n)
}

func TestEndlessWarningsAreLoggedAtABoundedRate(t *testing.T) {
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1"))
	must(t, err)
	path, log := filepath.Join(t.TempDir(), "cut.mjpeg"), &bytes.Buffer{}
	must(t, os.WriteFile(path, bytes.Repeat(append(picture[:len(picture)/2], 0xff, 0xd9), 2000), 0o600))
	start := time.Now()
	_, err = read(t, Options{
		Source: path, Wanted: func(int64, time.Duration) bool { return false },
		Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, -1)
	if lines := bytes.Count(log.Bytes(), []byte("\n")); lines < 20 || lines > 21+int(time.Since(start).Seconds()) || Reason(err) != damaged {
		t.Errorf("%d lines, and %v", lines, err)
	}
}

func TestADecoderThatFallsBehindSkipsToAKeyframe(t *testing.T) {
	camera, late := (&testmedia.Camera{}).Start(t), int64(0)
	source, err := New(Options{Source: camera.URL, OnDrop: func(frames int64, isLate bool) {
		if late += frames; !isLate {
			t.Error("the drop is put down to damage")
		}
	}})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	type counted struct {
		seen
		late int64 // before it; the source goes on counting
	}
	frames := make(chan counted)
	go func() {
		defer close(frames)
		_ = source.Run(ctx, func(frame *tensor.Frame, _ float64) { frames <- counted{look(t, frame), late} })
	}()
	defer func() {
		cancel()
		for range frames { //nolint:revive // until the source has ended
		}
	}()
	camera.Viewer()
	sent := 0
	send := func(count int) {
		camera.Send(sent, sent+count-1)
		sent += count
	}
	// The decoder is held up while a burst is sent. If the network was slower still, nothing was dropped, and another follows.
	last := counted{seen: seen{Frame: tensor.Frame{Index: -1}}}
	for delivered, burstEnd := int64(0), int64(-1); last.late == 0 || last.Index < burstEnd; {
		if last.Index >= burstEnd {
			if sent > 40*maxBacklogPackets {
				t.Fatalf("none of %d frames was dropped", sent)
			}
			send(2 * maxBacklogPackets)
			burstEnd = int64(sent - 1)
		}
		select {
		case frame, open := <-frames:
			if !open {
				t.Fatal("the source has ended")
			}
			delivered++
			isAfterGap := frame.late > last.late
			if frame.number() != int(frame.Index%testmedia.CameraFrames) || isAfterGap && frame.Index%10 != 0 {
				t.Fatalf("frame %d shows %d, and follows frame %d", frame.Index, frame.number(), last.Index)
			}
			if frame.Index+1 != delivered+frame.late {
				t.Fatalf("%d frames came and %d were dropped, of %d", delivered, frame.late, frame.Index+1)
			}
			last = frame
		case <-time.After(20 * time.Millisecond): // it may be waiting for a keyframe
			send(10)
		}
	}
}

func TestTheBacklogIsBoundedInNumberAndAge(t *testing.T) {
	codec, _ := codecOf(&format.MJPEG{})
	b := newBacklog(t.Context(), false)
	defer b.close()
	offer := func(age time.Duration) {
		p := (&accessUnit{data: []byte{1}}).packet(codec.id)
		p.arrival = p.arrival.Add(-age)
		b.offer(p)
	}
	want := func(late int64) {
		t.Helper()
		p, err := b.read()
		must(t, err)
		if p.free(); p.gap != (gap{true, 0, late}) {
			t.Errorf("got %+v, want %d late", p.gap, late)
		}
	}
	for range maxBacklogPackets + 7 {
		offer(2 * maxBacklogAge)
	}
	want(maxBacklogPackets - 1)
	offer(0)
	want(7)
}

// The camera's clock says that it films 90,000 frames a second.
func TestThreadsAreAddedOnlyWhenOneCannotKeepUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	footage := testmedia.Footage{Size: "320x192"}.Film(t)
	clean := cleanFrames(t, footage)
	for _, hurried := range []bool{false, true} {
		camera := (&testmedia.Camera{Footage: footage}).Start(t)
		v := view(t, Options{Source: camera.URL, Lossless: true})
		camera.Viewer()
		for n := range 4 * loadFrames {
			if camera.Send(n, n); hurried {
				camera.Jump(-100*time.Millisecond + time.Second/90000 + 1)
			}
		}
		for n := range 3 * loadFrames {
			if frame := <-v.frames; clean[frame.sum] != n%testmedia.CameraFrames {
				t.Fatalf("frame %d is missing", n)
			}
		}
		camera.Disconnect()
		if v.until(-1); v.needsThreads != hurried {
			t.Errorf("hurried %t, and threads %t", hurried, v.needsThreads)
		}
	}
}
