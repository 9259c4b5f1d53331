package ingest

import (
	"hash/crc32"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

const awkwardPassword = "p@ss:/#?%23 +^"

// viewing is a source that runs beside the test.
type viewing struct {
	*Source
	t             *testing.T
	frames        chan seen
	ended         chan error
	damaged, late atomic.Int64
}

func view(t *testing.T, options Options) *viewing {
	v := &viewing{t: t}
	options.OnDrop = func(frames int64, late bool) {
		map[bool]*atomic.Int64{false: &v.damaged, true: &v.late}[late].Add(frames)
	}
	var err error
	if v.Source, err = New(options); err != nil {
		t.Fatal(err)
	}
	return v.again()
}

// again runs a source that has ended once more.
func (v *viewing) again() *viewing {
	frames, ended := make(chan seen, 20*testmedia.CameraFrames), make(chan error, 1)
	v.frames, v.ended = frames, ended
	go func() {
		defer close(frames)
		ended <- v.Run(v.t.Context(), func(frame *tensor.Frame, _ float64) { frames <- look(v.t, frame) })
	}()
	v.t.Cleanup(func() {
		for range frames { //nolint:revive // until the source has ended
		}
	})
	return v
}

// until returns the frames up to the one with a number, or up to the end.
func (v *viewing) until(number int) (frames []seen) {
	for frame := range v.frames {
		if frames = append(frames, frame); frame.number() == number {
			break
		}
	}
	return frames
}

// join repeats a step of the camera's until a frame comes, for sources that give no other sign of being ready.
func (v *viewing) join(step func()) seen {
	v.t.Helper()
	for {
		step()
		select {
		case frame, open := <-v.frames:
			if !open {
				v.t.Fatal(<-v.ended)
			}
			return frame
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (v *viewing) wantFailure(reason, words string) {
	v.t.Helper()
	v.until(-1)
	if err := <-v.ended; Reason(err) != reason || !strings.Contains(err.Error(), words) {
		v.t.Errorf("got %v (%s), want %s and %q", err, Reason(err), reason, words)
	}
}

// counting is a viewing that knows how far its source has come.
type counting struct {
	*viewing
	packets, decoded atomic.Int64
	progress         chan struct{}
}

func viewCounting(t *testing.T, options Options) *counting {
	c := &counting{progress: make(chan struct{}, 1)}
	options.Lossless = true
	options.OnDecode = func(_ time.Duration, frames, _ int) {
		c.decoded.Add(int64(frames))
		c.packets.Add(1)
		select {
		case c.progress <- struct{}{}:
		default:
		}
	}
	c.viewing = view(t, options)
	return c
}

// await returns once so many packets have been dealt with. A packet counts only after its frames have been delivered.
func (c *counting) await(packets int) {
	c.t.Helper()
	for c.packets.Load() < int64(packets) {
		select {
		case <-c.progress:
		case err := <-c.ended:
			c.t.Fatalf("after %d of %d packets: %v", c.packets.Load(), packets, err)
		case <-time.After(time.Minute):
			c.t.Fatalf("only %d of %d packets came", c.packets.Load(), packets)
		}
	}
}

// after returns the frames that have come once so many packets have been dealt with.
func (c *counting) after(packets int) (frames []shown) {
	c.t.Helper()
	c.await(packets)
	for len(c.frames) > 0 {
		frames = append(frames, shownOf(<-c.frames)...)
	}
	return frames
}

func noLoss(int, int) bool { return false }

func checksum(frame *tensor.Frame) (sum uint32) {
	source := plan.FrameSource(frame.Format)
	for i, plane := range frame.Planes {
		rowBytes, rows := source.Extent(i)
		for y := range rows {
			sum = crc32.Update(sum, crc32.IEEETable, plane.Data[y*plane.Stride:][:rowBytes])
		}
	}
	return sum
}

// cleanFrames gives the number of each frame of footage by its checksum.
func cleanFrames(t *testing.T, footage *testmedia.Footage) map[uint32]int {
	clean := map[uint32]int{}
	for i, frame := range readAll(t, Options{Source: footage.Path}) {
		clean[frame.sum] = i
	}
	return clean
}
