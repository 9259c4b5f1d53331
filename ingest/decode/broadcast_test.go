package decode_test

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// broadcast sends a file of MPEG-TS over UDP, with the counters of its video running on past any frames that are left
// out, as they do when sixteen packets are lost. It returns the numbers of the frames that come, and fails at a wrong
// one.
func broadcast(t *testing.T, path string, clean map[uint32]int, leftOut ...int) (numbers []int) {
	const videoID, joined, end = 0x100, 40, 145
	url := (&testmedia.Broadcast{}).Start(t).URL
	to, err := net.ResolveUDPAddr("udp", strings.TrimPrefix(strings.Split(url, "?")[0], "udp://"))
	Must(t, err)
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	Must(t, err)
	defer conn.Close()
	file, err := os.ReadFile(path)
	Must(t, err)
	packets, counter := testmedia.Packets(t, path), byte(0)
	send := func(n int) {
		data := slices.Concat(file[:packets[0].Start], file[packets[n].Start:packets[n+1].Start])
		for packet := range slices.Chunk(data, demux.TSPacketBytes) {
			if int(packet[1]&0x1f)<<8|int(packet[2]) == videoID {
				counter++
				packet[3] = packet[3]&0xf0 | counter&0x0f
			}
			_, _ = conn.WriteTo(packet, to) // nobody may be listening yet
		}
	}
	v, n := ViewCounting(t, Options{Source: url}), 0
	v.Join(func() {
		send(n % joined)
		n++
	})
	for ; n%joined != 0; n++ {
		send(n % joined)
	}
	const window = 5 // more might overflow the socket
	for n, due := joined, int(v.Packets.Load()); n < end; n++ {
		if !slices.Contains(leftOut, n) {
			send(n)
			due++
		}
		v.Await(due - window)
	}
	for frame := range v.Frames {
		number, isClean := clean[frame.Sum]
		if !isClean {
			t.Fatalf("the frame after %v is wrong", numbers)
		}
		if numbers = append(numbers, number); number > 3*joined {
			break
		}
	}
	return numbers
}

func TestABroadcastsPauseIsToldFromALossThatItsCountersHide(t *testing.T) {
	const film = "-f lavfi -i testsrc2=s=160x120:d=6 -g 40 -sc_threshold 1000000000 -fps_mode passthrough "
	for name, encoder := range map[string]string{
		"h264":  "-c:v libx264 -x264-params scenecut=0:bframes=2:b-adapt=0",
		"hevc":  "-c:v libx265 -x265-params log-level=none:scenecut=0:bframes=0:open-gop=0",
		"mpeg2": "-c:v mpeg2video",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := testmedia.FFmpeg(t, "a.ts", film+encoder)
			clean := CleanFrames(t, &testmedia.Footage{Path: path})
			if numbers := broadcast(t, path, clean, 87, 88, 89); slices.Contains(numbers, 100) {
				t.Errorf("around a loss, %v came", numbers)
			}
			const pause = ` -c copy -bsf:v setts=pts=PTS+54000*gte(N\,87):dts=DTS+54000*gte(N\,87)`
			numbers := broadcast(t, testmedia.FFmpeg(t, "paused.ts", "-i "+path+pause), clean)
			if !slices.Equal(numbers[slices.Index(numbers, 40):], Span(40, 121)) {
				t.Errorf("around a pause, %v came", numbers)
			}
		})
	}
}
