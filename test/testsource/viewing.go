package testsource

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// Viewing is a source that runs beside the test.
type Viewing struct {
	*ingest.Source
	t             *testing.T
	Frames        chan Seen
	Ended         chan error
	Damaged, Late atomic.Int64
}

// View starts a source.
func View(t *testing.T, options Options) *Viewing {
	v := &Viewing{t: t}
	options.OnDrop = func(frames int64, late bool) {
		map[bool]*atomic.Int64{false: &v.Damaged, true: &v.Late}[late].Add(frames)
	}
	var err error
	if v.Source, err = ingest.New(options); err != nil {
		t.Fatal(err)
	}
	return v.Again()
}

// Again runs a source that has ended once more.
func (v *Viewing) Again() *Viewing {
	frames, ended := make(chan Seen, 20*testmedia.CameraFrames), make(chan error, 1)
	v.Frames, v.Ended = frames, ended
	go func() {
		defer close(frames)
		ended <- v.Run(v.t.Context(), func(frame *tensor.Frame, _ float64) { frames <- Look(v.t, frame) })
	}()
	v.t.Cleanup(func() {
		for range frames { //nolint:revive // until the source has ended
		}
	})
	return v
}

// Until returns the frames up to the one with a number, or up to the end.
func (v *Viewing) Until(number int) (frames []Seen) {
	for frame := range v.Frames {
		frames = append(frames, frame)
		if frame.Number() == number {
			break
		}
	}
	return frames
}

// Join repeats a step of the camera's until a frame comes, for sources that give no other sign of being ready.
func (v *Viewing) Join(step func()) Seen {
	v.t.Helper()
	for {
		step()
		select {
		case frame, open := <-v.Frames:
			if !open {
				v.t.Fatal(<-v.Ended)
			}
			return frame
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// WantFailure waits for the source to end.
func (v *Viewing) WantFailure(reason, words string) {
	v.t.Helper()
	v.Until(-1)
	if err := <-v.Ended; ingest.Reason(err) != reason || !strings.Contains(err.Error(), words) {
		v.t.Errorf("got %v (%s), want %s and %q", err, ingest.Reason(err), reason, words)
	}
}

// Counting is a viewing that knows how far its source has come.
type Counting struct {
	*Viewing
	Packets, Decoded atomic.Int64
	progress         chan struct{}
}

// ViewCounting starts a source that drops nothing for being late.
func ViewCounting(t *testing.T, options Options) *Counting {
	c := &Counting{progress: make(chan struct{}, 1)}
	options.Lossless = true
	options.OnDecode = func(_ time.Duration, frames, _ int) {
		c.Decoded.Add(int64(frames))
		c.Packets.Add(1)
		select {
		case c.progress <- struct{}{}:
		default:
		}
	}
	c.Viewing = View(t, options)
	return c
}

// Await returns once so many packets have been dealt with. A packet counts only after its frames have been delivered.
func (c *Counting) Await(packets int) {
	c.t.Helper()
	for c.Packets.Load() < int64(packets) {
		select {
		case <-c.progress:
		case err := <-c.Ended:
			c.t.Fatalf("after %d of %d packets: %v", c.Packets.Load(), packets, err)
		case <-time.After(time.Minute):
			c.t.Fatalf("only %d of %d packets came", c.Packets.Load(), packets)
		}
	}
}

// After returns the frames that have come once so many packets have been dealt with.
func (c *Counting) After(packets int) (frames []Shown) {
	c.t.Helper()
	c.Await(packets)
	for len(c.Frames) > 0 {
		frames = append(frames, ShownOf(<-c.Frames)...)
	}
	return frames
}
