package ingest_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// clientViewing is a viewing that knows which RTSP client plays.
type clientViewing struct {
	*Viewing
	because atomic.Pointer[error]
}

func viewClients(t *testing.T, options Options) *clientViewing {
	v := &clientViewing{}
	options.OnClient = func(because error) { v.because.Store(&because) }
	options.StallTimeout, options.StartTimeout, options.Lossless = time.Minute, 12*time.Second, true
	v.Viewing = View(t, options)
	return v
}

func (v *clientViewing) fallback() string {
	if because := v.because.Load(); because != nil && *because != nil {
		return (*because).Error()
	}
	return ""
}

// awaitRun returns once so many frames in a row have come, all of them right.
func (v *clientViewing) awaitRun(t *testing.T, length int) {
	t.Helper()
	var last Seen
	inARow := 0
	for frame := range v.Frames {
		follows := frame.Number() == (last.Number()+1)%testmedia.CameraFrames
		if inARow > 0 && !follows && frame.Index == last.Index+1 {
			t.Fatalf("frame %d follows %d with no gap in the indexes", frame.Number(), last.Number())
		}
		if !follows {
			inARow = 0
		}
		inARow++
		last = frame
		if inARow == length {
			return
		}
	}
	t.Fatal(<-v.Ended)
}

func oddCamera(t *testing.T, footage *testmedia.Footage, quirks ...testmedia.Quirk) *testmedia.OddCamera {
	return (&testmedia.OddCamera{Footage: footage, Quirks: quirks, Pace: 10 * time.Millisecond}).Start(t)
}

var oneViewer = testmedia.Quirk{Name: "one viewer", Setup: func(c *testmedia.OddCamera) { c.OneViewer = true }}

func TestFFmpegsClientPlaysWhatOursCannot(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{}.Film(t)
	for name, c := range map[string]struct {
		quirks  []testmedia.Quirk
		because string
	}{
		"garbled":            {[]testmedia.Quirk{testmedia.GarblesOurAnswers}, "over the limit"},
		"hung up":            {[]testmedia.Quirk{testmedia.HangsUpOnUs}, "hung up"},
		"silent":             {[]testmedia.Quirk{testmedia.SendsUsNothing}, "no clean picture"},
		"damaged":            {[]testmedia.Quirk{testmedia.SpoilsOurGOPs}, "are damaged"},
		"damaged, alone":     {[]testmedia.Quirk{testmedia.SpoilsOurGOPs, oneViewer}, "are damaged"},
		"garbled, UDP alone": {[]testmedia.Quirk{testmedia.GarblesOurAnswers, testmedia.SilentOverTCP}, "limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			camera := oddCamera(t, footage, c.quirks...)
			v := viewClients(t, Options{Source: camera.URL})
			v.awaitRun(t, 30)
			testnats.Eventually(t, "the change is told", func() bool { return strings.Contains(v.fallback(), c.because) })

			report, err := ingest.Probe(t.Context(), Options{
				Source: oddCamera(t, footage, c.quirks...).URL, StartTimeout: 12 * time.Second,
			}, time.Minute)
			if err != nil || report.Fallback == nil || !strings.Contains(report.Fallback.Error(), c.because) {
				t.Errorf("probe got %v and %v", report.Fallback, err)
			}
		})
	}
}

func TestFFmpegsClientTakesOverWhereOursOnlyBegins(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Size: "160x120"}.Film(t)
	for _, quirk := range []testmedia.Quirk{testmedia.SpoilsAllButOurFirst, testmedia.GarblesALaterMessage} {
		t.Run(quirk.Name, func(t *testing.T) {
			t.Parallel()
			v := viewClients(t, Options{Source: oddCamera(t, footage, quirk).URL})
			for range 100 {
				if _, isOpen := <-v.Frames; !isOpen {
					t.Fatal(<-v.Ended)
				}
			}
			if v.fallback() == "" {
				t.Error("our client plays")
			}
		})
	}
}

func TestACameraThatTakesOneViewerIsTriedInTurn(t *testing.T) {
	t.Parallel()
	camera := oddCamera(t, nil, testmedia.SendsUsNothing, oneViewer)
	v := &clientViewing{Viewing: View(t, Options{Source: camera.URL, StartTimeout: 3 * time.Second})}
	v.WantFailure(failure.Stalled, "no video")
	v.Again().Until(20)
	if visits := camera.Visits(); len(visits) == 0 || !visits[0].IsFFmpeg() {
		t.Error("FFmpeg's client does not play")
	}
}

func TestUDPTakesOverFromSilentTCP(t *testing.T) {
	t.Parallel()
	v := viewClients(t, Options{Source: oddCamera(t, nil, testmedia.SilentOverTCP).URL})
	v.awaitRun(t, 10)
	if v.fallback() != "" {
		t.Errorf("FFmpeg's client plays, because %s", v.fallback())
	}
}

func TestASoundCameraGetsOneConnection(t *testing.T) {
	t.Parallel()
	camera := (&testmedia.OddCamera{}).Start(t)
	v := View(t, Options{Source: camera.URL, StartTimeout: time.Hour})
	camera.Viewer()
	camera.Send(0, 49, 11) // one loss, which spoils most of what has come by then
	v.Until(49)
	if got := camera.Connections.Load(); got != 1 {
		t.Errorf("it got %d", got)
	}
}

func TestALongGOPGetsOneConnection(t *testing.T) {
	t.Parallel()
	const startTimeout = 9 * time.Second
	camera := (&testmedia.OddCamera{}).Start(t)
	v := View(t, Options{Source: camera.URL, StartTimeout: startTimeout})
	camera.Viewer()
	for n := 1; n < 10; n++ { // joined just after a keyframe, as through a relay
		camera.Send(n, n)
		time.Sleep(startTimeout / 4 / 10)
	}
	camera.Send(10, 15)
	v.Until(12)
	if got := camera.Connections.Load(); got != 1 {
		t.Errorf("it got %d", got)
	}
}

func TestABadNetworkChangesNoClient(t *testing.T) {
	t.Parallel()
	camera := oddCamera(t, testmedia.Footage{Codec: "hevc"}.Film(t), testmedia.SpoilsAllGOPs)
	v := viewClients(t, Options{Source: camera.URL, RTSPTransport: "tcp"})
	isTrialOver := func() bool { return camera.Plays.Load() == 2 && len(camera.Visits()) == 1 }
	for frame := range v.Frames {
		if frame.Number()%10 > 1 {
			t.Fatalf("frame %d follows a loss", frame.Number())
		}
		if isTrialOver() {
			break
		}
	}
	if visits := camera.Visits(); len(visits) != 1 || visits[0].Number != 1 || v.fallback() != "" {
		t.Errorf("the first connection has been given up: %q", v.fallback())
	}
}

func TestOurClientComesBackAfterAFaultThatHasPassed(t *testing.T) {
	t.Parallel()
	for name, starting := range map[string]testmedia.Quirk{
		"it hangs up": {Request: func(v *testmedia.Visit, _ *testmedia.Request) {
			if v.Number == 1 {
				v.Close()
			}
		}},
		"it does not answer": {Wire: func(v *testmedia.Visit, _ testmedia.Message, data []byte) []byte {
			if v.Number == 1 {
				return nil
			}
			return data
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			viewClients(t, Options{Source: oddCamera(t, nil, starting).URL}).awaitReturn(t)
		})
	}
}

// awaitReturn waits for FFmpeg's client to take over, and then for ours.
func (v *clientViewing) awaitReturn(t *testing.T) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); v.because.Load() == nil || v.fallback() != ""; {
		v.awaitRun(t, 5)
		if time.Now().After(end) {
			t.Fatalf("FFmpeg's client stays, because %s", v.fallback())
		}
	}
	v.awaitRun(t, 20)
}

func TestOurClientComesBackAfterAStall(t *testing.T) {
	t.Parallel()
	var isBack atomic.Bool
	hung := testmedia.Quirk{Wire: func(v *testmedia.Visit, _ testmedia.Message, data []byte) []byte {
		if isBack.Load() {
			return data
		}
		if v.Number > 1 {
			v.Close()
		}
		return nil
	}}
	v := &clientViewing{}
	v.Viewing = View(t, Options{
		Source: oddCamera(t, nil, hung).URL, StartTimeout: 4 * time.Second, Lossless: true,
		OnClient: func(because error) { v.because.Store(&because) },
	})
	v.WantFailure(failure.Stalled, "no video")
	isBack.Store(true)
	v.Again()
	v.awaitReturn(t)
}

func TestASecondClientMultipliesNoWrongLogins(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{}.Film(t)
	wrongLogins := func(client string, quirks ...testmedia.Quirk) int64 {
		camera := (&testmedia.OddCamera{Footage: footage, Quirks: quirks, Username: "viewer", Password: "right"}).Start(t)
		_, err := Read(t, Options{Source: camera.URL, Username: "viewer", Password: "wrong", RTSPClient: client}, 1)
		if !errors.Is(err, ingest.ErrUnauthorized) {
			t.Errorf("%s: got %v", client, err)
		}
		return camera.WrongLogins.Load()
	}
	if got := wrongLogins(ingest.ClientAuto); got != 1 {
		t.Errorf("a plain camera got %d wrong logins", got)
	}
	alone := wrongLogins(ingest.ClientFFmpeg, testmedia.GarblesOurAnswers)
	if got := wrongLogins(ingest.ClientAuto, testmedia.GarblesOurAnswers); got != alone {
		t.Errorf("an odd camera got %d wrong logins, and %d from FFmpeg's client alone", got, alone)
	}
}

func TestAnOutageTriesTheOtherRoutesOnlyNowAndThen(t *testing.T) {
	t.Parallel()
	down := testmedia.Quirk{Request: func(v *testmedia.Visit, _ *testmedia.Request) { v.Close() }}
	camera := oddCamera(t, nil, down)
	v, began := View(t, Options{Source: camera.URL}), time.Now()
	const tries, otherRoutes = 10, 3
	for range tries - 1 {
		v.WantFailure(failure.Disconnected, "hung up")
		v.Again()
	}
	v.WantFailure(failure.Disconnected, "hung up")
	rounds := 1 + int64(time.Since(began)/(10*time.Second))
	if got := camera.Connections.Load(); got > tries+rounds*otherRoutes {
		t.Errorf("%d tries made %d connections", tries, got)
	}
}

func TestAChosenClientIsTheOnlyOne(t *testing.T) {
	t.Parallel()
	camera := oddCamera(t, nil, testmedia.GarblesOurAnswers)
	v := View(t, Options{Source: camera.URL, RTSPClient: ingest.ClientOwn})
	v.WantFailure(failure.Unsupported, "rtsp_client to auto")
}
