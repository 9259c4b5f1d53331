package rtsp_test

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtp"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRTSPDeliversEachFrameBeforeTheNextIsSent(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage := testmedia.Footage{Codec: codec}.Film(t)
		for _, transport := range []string{"tcp", "udp", "tls"} {
			t.Run(codec+"/"+transport, func(t *testing.T) {
				t.Parallel()
				camera := &testmedia.Camera{Footage: footage, SplitsParameters: transport == "udp"}
				if transport == "tls" {
					camera.TLS = testmedia.NewCertificate(t)
				}
				v := View(t, Options{Source: camera.Start(t).URL, RTSPTransport: transport, SkipTLSVerify: true, Threads: 4})
				camera.Viewer()
				for n := 10; n < 25; n++ {
					camera.Send(n, n)
					frames := v.Until(n)
					WantNumbers(t, frames, []int{n})
					f, want := frames[0], time.Duration(n)*100*time.Millisecond
					if f.PTS != want || f.Index != int64(n-10) || f.Damaged || !f.CameraTime.IsZero() {
						t.Fatalf("frame %d is %+v", n, f.Frame)
					}
				}
			})
		}
	}
}

func TestTheCamerasClockComesWithItsFrames(t *testing.T) {
	clock := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	for _, client := range []string{"streamd", "ffmpeg"} {
		camera := (&testmedia.Camera{Clock: clock}).Start(t)
		camera.Jump(time.Hour)
		v := View(t, Options{Source: camera.URL, RTSPClient: client})
		camera.Viewer()
		camera.Send(0, 40)
		frames := v.Until(23)
		if got := frames[len(frames)-1].CameraTime.Sub(clock).Round(time.Millisecond); got != 2300*time.Millisecond {
			t.Errorf("%s: frame 23 was taken %s after frame 0", client, got)
		}
	}
}

func TestRTSPSignsIn(t *testing.T) {
	footage, file := testmedia.Footage{}.Film(t), filepath.Join(t.TempDir(), "password")
	for _, basic := range []bool{false, true} {
		camera := (&testmedia.Camera{Footage: footage, Username: "viewer", Password: AwkwardPassword, Basic: basic}).Start(t)
		escaped := strings.Replace(camera.URL, "://", "://"+url.UserPassword("viewer", AwkwardPassword).String()+"@", 1)
		for _, options := range []Options{
			{Source: camera.URL, Username: "viewer", Password: AwkwardPassword},
			{Source: camera.URL, Username: "viewer", Password: AwkwardPassword, RTSPClient: "ffmpeg"},
			{Source: escaped},
		} {
			View(t, options).Join(func() { camera.Send(0, 0) })
			options.Password = "guess"
			View(t, options).WantFailure(failure.Unauthorized, "password")
		}

		Must(t, os.WriteFile(file, []byte("old\n"), 0o600))
		v := View(t, Options{Source: camera.URL, Username: "viewer", PasswordFile: file})
		v.WantFailure(failure.Unauthorized, "password")
		Must(t, os.WriteFile(file, []byte("\ufeff"+AwkwardPassword+"\r\n"), 0o600))
		v.Again().Join(func() { camera.Send(0, 0) })
	}
}

func TestRTSPFindsATransport(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	for _, transport := range []string{"TCP", "UDP"} {
		camera := (&testmedia.Camera{Footage: footage, Refuses: transport}).Start(t)
		View(t, Options{Source: camera.URL}).Join(func() { camera.Send(0, 0) })
		insisting := Options{Source: camera.URL, RTSPTransport: strings.ToLower(transport)}
		View(t, insisting).WantFailure(failure.Refused, "set rtsp_transport to auto")
	}
	refusing := (&testmedia.Camera{Footage: footage, Refuses: "TCP UDP"}).Start(t)
	v := View(t, Options{Source: refusing.URL, RTSPClient: ingest.ClientOwn})
	v.WantFailure(failure.Unsupported, "both TCP and UDP")
}

func TestAStepBackRightAfterTheFirstKeyframeCostsNoFrame(t *testing.T) {
	for _, codec := range []string{"h264", "mjpeg"} {
		camera := (&testmedia.Camera{Codec: codec}).Start(t)
		v := View(t, Options{Source: camera.URL})
		camera.Viewer()
		camera.Send(0, 0)
		camera.Jump(-time.Hour)
		camera.Send(1, 25)
		WantNumbers(t, v.Until(25), Span(0, 25))
	}
}

func TestCamerasThatPackOddly(t *testing.T) {
	unmarked := func(p *rtp.Packet) { p.Marker = false }
	marking := &testmedia.Camera{Repack: func(p *rtp.Packet) { p.Marker = true }}
	for name, c := range map[string]struct {
		footage testmedia.Footage
		camera  *testmedia.Camera
	}{
		"H.264 with no end marks": {testmedia.Footage{Size: "160x120"}, &testmedia.Camera{Repack: unmarked}},
		"H.265 with no end marks": {testmedia.Footage{Size: "160x120", Codec: "hevc"}, &testmedia.Camera{Repack: unmarked}},
		"a mark on each slice":    {testmedia.Footage{Size: "320x192", Tuning: "slice-max-size=380"}, marking},
		"120 slices":              {testmedia.Footage{Size: "320x192", Tuning: "slice-max-mbs=2"}, &testmedia.Camera{}},
	} {
		c.camera.Footage = c.footage.Film(t)
		clean, v := CleanFrames(t, c.camera.Footage), View(t, Options{Source: c.camera.Start(t).URL})
		c.camera.Viewer()
		c.camera.Send(0, 31)
		for n := 0; n < 30; n++ {
			frame := <-v.Frames
			if n == 0 && clean[frame.Sum] == 10 { // it takes a frame to learn that the marks lie
				n = 10
			}
			number, isClean := clean[frame.Sum]
			if !isClean || number != n || frame.PTS != time.Duration(n)*100*time.Millisecond {
				t.Fatalf("%s: in place of frame %d came %d, at %s", name, n, number, frame.PTS)
			}
		}
	}

	camera := (&testmedia.Camera{Repack: func(p *rtp.Packet) { p.Payload[0] = 25 }}).Start(t)
	v := View(t, Options{Source: camera.URL, RTSPClient: ingest.ClientOwn})
	camera.Viewer()
	camera.Send(0, 30)
	v.WantFailure(failure.Unsupported, "(a packet is of an unknown type)")
}

func TestJPEGWithRestartMarkers(t *testing.T) {
	const restarts = " -pix_fmt yuvj420p -huffman default -force_duplicated_matrix 1 -slices 8"
	path := testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc2=s=160x128 -frames:v 1"+restarts)
	picture, err := os.ReadFile(path)
	Must(t, err)
	at := bytes.Index(picture, []byte{0xff, 0xdd, 0, 4})
	encoder, _ := (&format.MJPEG{}).CreateEncoder()
	packets, err := encoder.Encode(slices.Concat(picture[:at], picture[at+6:]))
	Must(t, err)
	for _, packet := range packets {
		packet.Payload = slices.Insert(packet.Payload, 8, picture[at+4], picture[at+5], 0xff, 0xff)
		packet.Payload[4] += 64
	}
	rebuilt := filepath.Join(t.TempDir(), "rebuilt.jpg")
	Must(t, os.WriteFile(rebuilt, rtsp.AssembleJPEG(packets), 0o600))
	if ReadAll(t, Options{Source: rebuilt})[0].Sum != ReadAll(t, Options{Source: path})[0].Sum {
		t.Error("the picture has changed")
	}
}
