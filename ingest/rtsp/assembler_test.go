package rtsp

import (
	"slices"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
)

// AssembleJPEG is for the tests that also need a source, and so cannot be in this package.
func AssembleJPEG(packets []*rtp.Packet) (picture []byte) {
	a := newAssembler(packing{name: "mjpeg"}, func(p *av.Packet) {
		picture = slices.Clone(p.Data())
		p.Free()
	}, nil)
	for _, packet := range packets {
		a.add(packet)
	}
	return picture
}

func TestACameraThatOftenPausesIsNotSuspectedForLong(t *testing.T) {
	var p pauseDetector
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
