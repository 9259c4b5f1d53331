package ingest_test

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestASilentSourceIsGivenUp(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := View(t, Options{Source: camera.URL, StallTimeout: 200 * time.Millisecond, StartTimeout: time.Minute})
	camera.Viewer()
	camera.Send(0, 0)
	for n := 0; len(v.Ended) == 0; n++ { // its sound goes on, for however long it takes
		camera.SendSound(n)
		time.Sleep(5 * time.Millisecond)
	}
	v.WantFailure(failure.Stalled, "no video for 200 ms")

	// It answers PLAY and sends nothing.
	silent := View(t, Options{Source: camera.URL, StartTimeout: 300 * time.Millisecond})
	silent.WantFailure(failure.Stalled, "within 300 ms of connecting")

	mute, err := net.Listen("tcp", "127.0.0.1:0") // takes connections and says nothing
	Must(t, err)
	defer mute.Close()
	for _, scheme := range []string{"rtsp", "rtsps", "http", "https", "rtmp", "tcp"} {
		url := scheme + "://" + mute.Addr().String() + "/"
		err := <-View(t, Options{Source: url, StallTimeout: 50 * time.Millisecond}).Ended
		if !errors.Is(err, ingest.ErrStalled) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestTheFirstKeyframeHasItsOwnDeadline(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	const stall = time.Minute
	clock := &ManualClock{}
	v := ViewCounting(t, Options{Source: camera.URL, StallTimeout: stall, StartTimeout: time.Hour, Clock: clock})
	camera.Viewer()
	camera.Send(5, 9)
	v.Await(5)
	clock.Pass(t, 10*stall)
	camera.Send(10, 10)
	if frames := v.Until(10); len(frames) != 1 || frames[0].Format.Width != 64 {
		t.Errorf("got frames %v, and %v", Numbers(frames), <-v.Ended)
	}
}

func TestACameraThatNeverSendsACleanPictureIsGivenUp(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	clock := &ManualClock{}
	v := ViewCounting(t, Options{Source: camera.URL, StallTimeout: time.Hour, StartTimeout: 4 * time.Minute, Clock: clock})
	camera.Viewer()
	camera.Send(0, 4, 3)
	for n := 5; n < 9; n++ {
		v.Await(n - 1)
		clock.Pass(t, time.Minute)
		camera.Send(n, n)
	}
	v.WantFailure(failure.Stalled, "decodes cleanly")
}

// B-frames keep others in the decoder, and skipping keeps packets from it.
func TestEachFrameOfAStoppedCameraIsToldOfOnce(t *testing.T) {
	const sent = 27
	footage := testmedia.Footage{Tuning: "bframes=3:b-adapt=0"}.Film(t)
	for name, options := range map[string]Options{
		"all": AtRates(Options{}, false, 10), "few": AtRates(Options{}, true, 0.4), "more": AtRates(Options{}, true, 3),
		"keyframes": AtRates(Options{KeyframesOnly: true}, false, 10),
	} {
		camera, clock := (&testmedia.Camera{Footage: footage}).Start(t), &ManualClock{}
		options.Source, options.StallTimeout, options.Clock = camera.URL, time.Minute, clock
		var told int64
		wanted := options.Wanted
		options.OnSkip = func(int64, bool) { told++ }
		options.Wanted = func(index int64, elapsed time.Duration) bool {
			told++
			return wanted(index, elapsed)
		}
		v := ViewCounting(t, options)
		camera.Viewer()
		camera.Send(0, sent-1)
		v.Await(sent)
		clock.Pass(t, time.Minute)
		v.WantFailure(failure.Stalled, "no video for")
		if dropped := v.Damaged.Load() + v.Late.Load(); told+dropped != sent {
			t.Errorf("%s: of %d frames, %d were told of and %d dropped", name, sent, told, dropped)
		}
	}
}
