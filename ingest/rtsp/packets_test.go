package rtsp_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// watch plays a camera with our own client.
func watch(t *testing.T, camera *testmedia.OddCamera, transport string) *Viewing {
	transport = map[string]string{"UDP": "udp"}[transport]
	v := View(t, Options{
		Source: camera.Start(t).URL, RTSPClient: ingest.ClientOwn, RTSPTransport: cmp.Or(transport, "tcp"), Lossless: true,
	})
	camera.Viewer()
	return v
}

// nextFrame returns the number of a frame, which must be clean.
func nextFrame(t *testing.T, v *Viewing, clean map[uint32]int) int {
	t.Helper()
	select {
	case frame, isOpen := <-v.Frames:
		if !isOpen {
			t.Fatal(<-v.Ended)
		}
		number, isClean := clean[frame.Sum]
		if !isClean || frame.Damaged {
			t.Fatalf("frame %d is wrong, at %dx%d", frame.Index, frame.Format.Width, frame.Format.Height)
		}
		return number
	case <-time.After(20 * time.Second):
		t.Fatalf("no frame came, and %d were dropped", v.Damaged.Load())
		return 0
	}
}

func wantEveryFrame(t *testing.T, v *Viewing, clean map[uint32]int, first, last int) {
	t.Helper()
	for n := first; n <= last; n++ {
		if got := nextFrame(t, v, clean); got != n%testmedia.CameraFrames {
			t.Fatalf("in place of frame %d came %d", n, got)
		}
	}
}

func slicedFootage(t *testing.T, codec string) (*testmedia.Footage, map[uint32]int) {
	footage := testmedia.Footage{Codec: codec, Size: "160x192", Tuning: "slices=3"}.Film(t)
	return footage, CleanFrames(t, footage)
}

func TestOddPacketsGiveEveryFrameAndHideNoLoss(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage, clean := slicedFootage(t, codec)
		for i, quirk := range testmedia.PacketQuirks {
			if !quirk.Suits(codec) {
				continue
			}
			t.Run(codec+"/"+quirk.Name, func(t *testing.T) {
				camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{quirk}}
				v := watch(t, camera, quirk.Transport)
				camera.Send(0, 21)
				wantEveryFrame(t, v, clean, 0, 20)
				if dropped := v.Damaged.Load(); dropped > 0 {
					t.Errorf("%d frames were counted as dropped", dropped)
				}
				// Nothing shows a loss in the middle of a slice if the numbers do not count packets.
				if quirk.Name != "sequence numbers that stand still" && quirk.Name != "sequence numbers that count frames" {
					wantLossesCaught(t, camera, v, clean, rand.New(rand.NewPCG(1, uint64(i))))
				}
			})
		}
	}
}

// wantLossesCaught loses a packet in each of three GOPs, and wants no frame but clean ones.
func wantLossesCaught(t *testing.T, camera *testmedia.OddCamera, v *Viewing, clean map[uint32]int, random *rand.Rand) {
	for n := 22; n < 68; n++ {
		lost := random.IntN(1000)
		camera.SendLosing(n, func(packet, of int) bool { return n < 50 && n%10 == 4 && packet == lost%of })
	}
	for nextFrame(t, v, clean) != 10 { //nolint:revive // it checks each
	}
}

func TestAPauseAmidTheFirstFrameMakesNoHalfFrame(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"h264", "hevc"} {
		footage, clean := slicedFootage(t, codec)
		camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{testmedia.MarkerOnEverySlice}}
		v := watch(t, camera, "")
		camera.Send(7, 9) // joined between keyframes
		camera.SendLosing(10, func(int, int) bool {
			time.Sleep(5 * time.Millisecond)
			return false
		})
		camera.Send(11, 13)
		wantEveryFrame(t, v, clean, 10, 12)
	}
}

func TestTheTrueCodecIsFoundAtTheEndOfALongGOP(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"h264", "hevc"} {
		footage := testmedia.Footage{Codec: codec, Tuning: "keyint=40"}.Film(t)
		camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{testmedia.WrongCodec}}
		v := watch(t, camera, "")
		camera.Send(1, 45)
		wantEveryFrame(t, v, CleanFrames(t, footage), 40, 45)
	}
}

func TestPacketsOfACodecThatWeDoNotKnowAreNamedAsTheCause(t *testing.T) {
	t.Parallel()
	path := testmedia.FFmpeg(t, "a.m4v", "-f lavfi -i testsrc2=s=160x120:d=2 -c:v mpeg4 -f m4v")
	stream, err := os.ReadFile(path)
	Must(t, err)
	frames := testmedia.Packets(t, path)
	mpeg4 := testmedia.Quirk{Packets: func(_ *testmedia.Visit, n int, plain []*rtp.Packet) (packets []*rtp.Packet) {
		for payload := range slices.Chunk(stream[frames[n].Start:][:frames[n].Size], 400) {
			packets = append(packets, &rtp.Packet{Header: plain[0].Header, Payload: payload})
			packets[len(packets)-1].Marker = len(payload) < 400
		}
		return packets
	}}
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		camera := &testmedia.OddCamera{Codec: codec, Quirks: []testmedia.Quirk{mpeg4}}
		v := watch(t, camera, "")
		camera.Send(0, len(frames)-1)
		v.WantFailure(failure.Unsupported, "its packets are not the "+codec)
	}
}
