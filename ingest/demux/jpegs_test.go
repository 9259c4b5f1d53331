package demux_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestEachDialectOfMJPEGGivesEachFrameAtOnce(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Codec: "mjpeg"}.Film(t)
	clean := CleanFrames(t, footage)
	noEnd := testmedia.WebQuirk{Name: "no end marker", Apply: func(d *testmedia.Dialect) { d.NoEnd = true }}
	for _, quirk := range append(slices.Clone(testmedia.WebQuirks), noEnd) {
		t.Run(quirk.Name, func(t *testing.T) {
			camera := (&testmedia.WebCamera{Footage: footage, Dialect: testmedia.NewDialect(quirk)}).Start(t)
			v := View(t, Options{Source: camera.URL, Lossless: true, FFmpeg: map[string]string{"fflags": "nobuffer"}})
			testnats.Eventually(t, "it has connected", func() bool { return camera.Viewers() == 1 })
			want := func(n int) {
				t.Helper()
				frame := <-v.Frames
				if number, isClean := clean[frame.Sum]; !isClean || number != n || frame.Index != int64(n) {
					t.Fatalf("frame %d shows %d at index %d, and clean is %t", n, number, frame.Index, isClean)
				}
			}
			camera.Send(0, 1)
			want(0)
			want(1)
			camera.Send(2, 2)
			want(2) // with nothing after it
			camera.SendLosing(3, func(int, int) bool { return true })
			camera.Send(4, 4)
			want(4)
			if v.Damaged.Load() != 1 {
				t.Errorf("%d frames count as damaged", v.Damaged.Load())
			}
		})
	}
}

// snapshots serves the next numbered picture for each request, with these headers.
func snapshots(t *testing.T, footage *testmedia.Footage, headers ...string) (*testmedia.WebCamera, string) {
	camera := &testmedia.WebCamera{Footage: footage, SnapshotHeaders: headers}
	return camera, camera.Start(t).SnapshotURL
}

func TestASnapshotIsPolledOnceForEachFrame(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Codec: "mjpeg"}.Film(t)
	const rate, period = 30, time.Second / 30
	for _, headers := range [][]string{nil, {"Cache-Control: no-cache"}, {"Transfer-Encoding: chunked"}} {
		camera := &testmedia.WebCamera{Footage: footage, SnapshotHeaders: headers, Username: "viewer", Password: "pw"}
		options := Options{Source: camera.Start(t).SnapshotURL, Username: "viewer", Password: "pw", Rate: rate}
		options.Lossless = true
		frames, err := Read(t, AtRates(options, true, rate), 12)
		Must(t, err)
		WantNumbers(t, frames, Span(0, 11))
		for n, frame := range frames {
			since := frame.PTS - frames[0].PTS
			if (since+time.Microsecond)%period > 2*time.Microsecond || frame.Arrival.Sub(frames[0].Arrival) < since {
				t.Errorf("with %q, frame %d is at %s", headers, n, since)
			}
		}
		if camera.Challenges() != 1 {
			t.Errorf("with %q, it was asked to log in %d times", headers, camera.Challenges())
		}
	}
}

func TestASnapshotThatChangesIsPolledWithNoSettings(t *testing.T) {
	t.Parallel()
	camera, url := snapshots(t, testmedia.Footage{Codec: "mjpeg"}.Film(t))
	v := View(t, Options{Source: url})
	first, second := <-v.Frames, <-v.Frames
	if step := second.PTS - first.PTS; step <= 0 || step%(time.Second/2) != 0 {
		t.Errorf("the second frame follows after %s", step)
	}
	camera.Set(testmedia.Down)
	v.Until(-1)
	camera.Set(testmedia.Up)
	if frame := <-v.Again().Frames; !v.Live() || frame.Index <= second.Index {
		t.Errorf("after an outage comes frame %d", frame.Index)
	}
}

func TestTheWaitForASnapshotIsNoStall(t *testing.T) {
	t.Parallel()
	_, url := snapshots(t, testmedia.Footage{Codec: "mjpeg"}.Film(t))
	clock := &ManualClock{}
	v := View(t, Options{Source: url, Rate: 1.0 / 3600, Clock: clock})
	<-v.Frames
	clock.Pass(t, 2*time.Hour)
	v.WantFailure(failure.Stalled, "no video for 3610 s")
}

func TestAPlainPictureIsReadOnce(t *testing.T) {
	t.Parallel()
	path := testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1")
	picture, err := os.ReadFile(path)
	Must(t, err)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if !strings.HasPrefix(r.URL.Path, "/bare") {
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeFile(w, r, path)
			return
		}
		copies := 1 + 2*strings.Count(r.URL.Path, ".mjpeg")
		w.Header().Set("Content-Length", strconv.Itoa(copies*len(picture)))
		_, _ = fmt.Fprint(w, strings.Repeat(string(picture), copies))
	}))
	defer server.Close()
	for _, c := range []struct {
		Options
		frames, requests int
	}{
		{Options{Source: "/p.jpg"}, 1, 1}, {Options{Source: "/photo?id=1", Rate: 5}, 1, 3},
		{Options{Source: "/bare.jpg"}, 1, 3}, {Options{Source: "/bare.cgi", Live: new(false)}, 1, 1},
		{Options{Source: "/bare.mjpeg", Rate: 5}, 3, 1},
	} {
		requests.Store(0)
		c.Source = server.URL + c.Source
		if frames := ReadAll(t, c.Options); len(frames) != c.frames || requests.Load() != int64(c.requests) {
			t.Errorf("%s gives %d frames for %d requests", c.Source, len(frames), requests.Load())
		}
	}
	for _, options := range []Options{{Live: new(true)}, {Loop: true}} {
		options.Source, options.Rate = server.URL+"/p.jpg", 20
		v := View(t, options)
		if first, second := <-v.Frames, <-v.Frames; (second.PTS-first.PTS)%(time.Second/20) != 0 || second.Index != 1 {
			t.Errorf("frame %d follows after %s", second.Index, second.PTS-first.PTS)
		}
	}
}
