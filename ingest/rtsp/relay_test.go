package rtsp_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestAJPEGWhoseEndARelayHasLostIsDropped(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Codec: "mjpeg", Size: "160x192"}.Film(t)
	clean := CleanFrames(t, footage)
	for _, size := range []int{200, 207, 300} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			cutting := testmedia.Quirk{Packets: func(_ *testmedia.Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
				if n > 1 && n%2 == 0 {
					return slices.Clip(packets[:len(packets)-1])
				}
				return packets
			}}
			camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{cutting}, PacketBytes: size}
			v := watch(t, camera, "TCP")
			camera.Send(0, 49)
			for nextFrame(t, v, clean) < 49 { //nolint:revive // each is checked
			}
		})
	}
}
