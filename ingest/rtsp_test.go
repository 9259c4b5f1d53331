package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestRTSPDeliversEachFrameBeforeTheNextIsSent(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage := testmedia.Footage{Codec: codec}.Film(t)
		for _, transport := range []string{"tcp", "udp", "tls"} {
			t.Run(codec+"/"+transport, func(t *testing.T) {
				camera := &testmedia.Camera{Footage: footage, SplitsParameters: transport == "udp"}
				if transport == "tls" {
					camera.TLS = testmedia.NewCertificate(t)
				}
				v := view(t, Options{Source: camera.Start(t).URL, RTSPTransport: transport, SkipTLSVerify: true, Threads: 4})
				camera.Viewer()
				for n := 10; n < 25; n++ {
					camera.Send(n, n)
					frames := v.until(n)
					wantNumbers(t, frames, []int{n})
					if f := frames[0]; f.PTS != time.Duration(n)*100*time.Millisecond || f.Index != int64(n-10) || f.Damaged || !f.CameraTime.IsZero() {
						t.Fatalf("frame %d is %+v", n, f.Frame)
					}
				}
			})
		}
	}
}

func TestTheCamerasClockComesWithItsFrames(t *testing.T) {
	clock := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	for _, byFFmpeg := range []bool{false, true} {
		camera := (&testmedia.Camera{Clock: clock}).Start(t)
		camera.Jump(time.Hour)
		v := view(t, Options{Source: camera.URL, RTSPByFFmpeg: byFFmpeg})
		camera.Viewer()
		camera.Send(0, 40)
		frames := v.until(23)
		if got := frames[len(frames)-1].CameraTime.Sub(clock).Round(time.Millisecond); got != 2300*time.Millisecond {
			t.Errorf("by FFmpeg %t: frame 23 was taken %s after frame 0", byFFmpeg, got)
		}
	}
}

func TestRTSPSignsIn(t *testing.T) {
	footage, file := testmedia.Footage{}.Film(t), filepath.Join(t.TempDir(), "password")
	for _, basic := range []bool{false, true} {
		camera := (&testmedia.Camera{Footage: footage, Username: "viewer", Password: awkwardPassword, Basic: basic}).Start(t)
		escaped := strings.Replace(camera.URL, "://", "://"+url.UserPassword("viewer", awkwardPassword).String()+"@", 1)
		for _, options := range []Options{
			{Source: camera.URL, Username: "viewer", Password: awkwardPassword},
			{Source: camera.URL, Username: "viewer", Password: awkwardPassword, RTSPByFFmpeg: true},
			{Source: escaped},
		} {
			view(t, options).join(func() { camera.Send(0, 0) })
			options.Password = "guess"
			view(t, options).wantFailure(unauthorized, "password")
		}

		must(t, os.WriteFile(file, []byte("old\n"), 0o600))
		v := view(t, Options{Source: camera.URL, Username: "viewer", PasswordFile: file})
		v.wantFailure(unauthorized, "password")
		must(t, os.WriteFile(file, []byte("\ufeff"+awkwardPassword+"\r\n"), 0o600))
		v.again().join(func() { camera.Send(0, 0) })
	}
}

func TestRTSPFindsATransport(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	for _, transport := range []string{"TCP", "UDP"} {
		camera := (&testmedia.Camera{Footage: footage, Refuses: transport}).Start(t)
		view(t, Options{Source: camera.URL}).join(func() { camera.Send(0, 0) })
		view(t, Options{Source: camera.URL, RTSPTransport: strings.ToLower(transport)}).wantFailure(refused, "set rtsp_transport to auto")
	}
	view(t, Options{Source: (&testmedia.Camera{Footage: footage, Refuses: "TCP UDP"}).Start(t).URL}).wantFailure(refused, "both TCP and UDP")

	camera := (&testmedia.Camera{Footage: footage, SilentOver: "TCP"}).Start(t)
	clock := &manualClock{}
	v := view(t, Options{Source: camera.URL, StartTimeout: time.Minute, clock: clock})
	clock.pass(t, time.Minute)
	v.wantFailure(stalled, "firewall")
	for range 2 { // and it keeps to what has worked
		v.again().join(func() { camera.Send(0, 0) })
		camera.Disconnect()
		v.wantFailure(disconnected, "ended")
	}
}

func TestFailuresToConnectSayWhatToDo(t *testing.T) {
	camera, secure := (&testmedia.Camera{}).Start(t), &testmedia.Camera{TLS: testmedia.NewCertificate(t)}
	web := (&testmedia.WebCamera{Footage: camera.Footage}).Start(t)
	secure.Footage = camera.Footage
	secure.Start(t)
	closed := fmt.Sprint("://127.0.0.1:", testnats.FreePort(t), "/a")
	for _, c := range []struct {
		reason, words string
		options       Options
	}{
		{notFound, "path", Options{Source: camera.URL + "2"}},
		{notFound, "path", Options{Source: camera.URL + "2", RTSPByFFmpeg: true}},
		{notFound, "path", Options{Source: web.URL + "2"}},
		{unreachable, "check the port", Options{Source: "rtsp" + closed}},
		{unreachable, "check the port", Options{Source: "http" + closed}},
		{unreachable, "check the port", Options{Source: "rtmp" + closed}},
		{certificate, "tls_verify", Options{Source: secure.URL}},
		{certificate, "tls_verify", Options{Source: secure.URL, RTSPByFFmpeg: true}},
		{disconnected, "check the port", Options{Source: "rtsp://" + web.Addr().String() + "/a"}},
		{noVideo, "no video track 1", Options{Source: camera.URL, Track: new(1)}},
		{badOption, "rtsp_client", Options{Source: camera.URL, FFmpeg: map[string]string{"probesize": "32"}}},
	} {
		view(t, c.options).wantFailure(c.reason, c.words)
	}
}

func TestASilentSourceIsGivenUp(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := view(t, Options{Source: camera.URL, StallTimeout: 200 * time.Millisecond, StartTimeout: time.Minute})
	camera.Viewer()
	camera.Send(0, 0)
	for n := 0; len(v.ended) == 0; n++ { // its sound goes on, for however long it takes
		camera.SendSound(n)
		time.Sleep(5 * time.Millisecond)
	}
	v.wantFailure(stalled, "no video for 200ms")

	// It answers PLAY and sends nothing.
	view(t, Options{Source: camera.URL, StartTimeout: 300 * time.Millisecond}).wantFailure(stalled, "within 300ms of connecting")

	mute, err := net.Listen("tcp", "127.0.0.1:0") // takes connections and says nothing
	must(t, err)
	defer mute.Close()
	for _, scheme := range []string{"rtsp", "rtsps", "http", "https", "rtmp", "tcp"} {
		url := scheme + "://" + mute.Addr().String() + "/"
		if err := <-view(t, Options{Source: url, StallTimeout: 50 * time.Millisecond}).ended; !errors.Is(err, ErrStalled) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestTheFirstKeyframeHasItsOwnDeadline(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	const stall = time.Minute
	clock := &manualClock{}
	v := viewCounting(t, Options{Source: camera.URL, StallTimeout: stall, StartTimeout: time.Hour, clock: clock})
	camera.Viewer()
	camera.Send(5, 9)
	v.await(5)
	clock.pass(t, 10*stall)
	camera.Send(10, 10)
	if frames := v.until(10); len(frames) != 1 || frames[0].Format.Width != 64 {
		t.Errorf("got frames %v, and %v", numbers(frames), <-v.ended)
	}
}

func TestACameraThatNeverSendsACleanPictureIsGivenUp(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	clock := &manualClock{}
	v := viewCounting(t, Options{Source: camera.URL, StallTimeout: time.Hour, StartTimeout: 4 * time.Minute, clock: clock})
	camera.Viewer()
	camera.Send(0, 2, 1)
	for n := 3; n < 7; n++ {
		v.await(n - 1)
		clock.pass(t, time.Minute)
		camera.Send(n, n)
	}
	v.wantFailure(stalled, "decodes cleanly")
}

func TestJumpsOfTheClockLeaveTheRateAlone(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	camera.Jump(time.Duration(1<<32/90)*time.Millisecond - 450*time.Millisecond) // so that it wraps after frame 4
	var times []time.Duration
	v := view(t, Options{Source: camera.URL, Wanted: func(_ int64, elapsed time.Duration) bool {
		times = append(times, elapsed)
		return true
	}})
	camera.Viewer()
	for i, jump := range []time.Duration{0, 5 * time.Hour, -6 * time.Hour, -2 * time.Second} {
		camera.Jump(jump)
		camera.Send(10*i, 10*i+9)
	}
	wantNumbers(t, v.until(39), span(0, 39))
	for n := 1; n < len(times); n++ {
		if step := times[n] - times[n-1]; n%10 != 0 && step != 100*time.Millisecond || step < 0 || step > time.Minute {
			t.Errorf("frame %d came %s after the one before", n, step)
		}
	}
}

func TestACameraChangesItsSizeAndItsCodec(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := view(t, Options{Source: camera.URL})
	var last seen
	for i, footage := range []testmedia.Footage{{}, {Size: "160x120"}, {Codec: "hevc", Size: "96x96"}, {Codec: "hevc", Size: "128x72"}, {Codec: "mjpeg", Size: "80x64"}} {
		before := camera.Footage.Codec
		if camera.Show(footage.Film(t)); camera.Footage.Codec != before {
			v.wantFailure(disconnected, "ended")
			v.again()
		}
		if i == 0 || camera.Footage.Codec != before {
			camera.Viewer()
		}
		camera.Send(10*i, 10*i+9)
		for range 10 {
			last = <-v.frames
		}
		if size := fmt.Sprintf("%dx%d", last.Format.Width, last.Format.Height); size != cmp.Or(footage.Size, "64x48") || last.Index != int64(10*i+9) {
			t.Fatalf("%+v ends with frame %d, of %s", footage, last.Index, size)
		}
	}
}

func TestAStepBackRightAfterTheFirstKeyframeCostsOneGOPAtMost(t *testing.T) {
	for codec, first := range map[string]int{"h264": 10, "mjpeg": 1} {
		camera := (&testmedia.Camera{Codec: codec}).Start(t)
		v := view(t, Options{Source: camera.URL})
		camera.Viewer()
		camera.Send(0, 0)
		camera.Jump(-time.Hour)
		camera.Send(1, 25)
		wantNumbers(t, v.until(25), []int{0}, span(first, 25))
	}
}

func TestCamerasThatPackOddly(t *testing.T) {
	unmarked, marked := func(p *rtp.Packet) { p.Marker = false }, func(p *rtp.Packet) { p.Marker = true }
	for name, c := range map[string]struct {
		footage testmedia.Footage
		camera  *testmedia.Camera
	}{
		"H.264 with no end marks":   {testmedia.Footage{Size: "160x120"}, &testmedia.Camera{Repack: unmarked}},
		"H.265 with no end marks":   {testmedia.Footage{Size: "160x120", Codec: "hevc"}, &testmedia.Camera{Repack: unmarked}},
		"an end mark on each slice": {testmedia.Footage{Size: "320x192", Tuning: "slice-max-size=380"}, &testmedia.Camera{Repack: marked}},
		"120 slices":                {testmedia.Footage{Size: "320x192", Tuning: "slice-max-mbs=2"}, &testmedia.Camera{}},
	} {
		c.camera.Footage = c.footage.Film(t)
		clean, v := cleanFrames(t, c.camera.Footage), view(t, Options{Source: c.camera.Start(t).URL})
		c.camera.Viewer()
		c.camera.Send(0, 31)
		for n := 0; n < 30; n++ {
			frame := <-v.frames
			if n == 0 && clean[frame.sum] == 10 { // it takes a frame to learn that the marks lie
				n = 10
			}
			if number, isClean := clean[frame.sum]; !isClean || number != n || frame.PTS != time.Duration(n)*100*time.Millisecond {
				t.Fatalf("%s: in place of frame %d came %d, at %s", name, n, number, frame.PTS)
			}
		}
	}

	camera := (&testmedia.Camera{Repack: func(p *rtp.Packet) { p.Payload[0] = 25 }}).Start(t)
	v := view(t, Options{Source: camera.URL})
	camera.Viewer()
	camera.Send(0, 30)
	v.wantFailure(unsupported, "rtsp_client: ffmpeg (a packet is of the unknown type 25)")
}

func TestJPEGWithRestartMarkers(t *testing.T) {
	path := testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc2=s=160x128 -frames:v 1 -pix_fmt yuvj420p -huffman default -force_duplicated_matrix 1 -slices 8")
	picture, err := os.ReadFile(path)
	must(t, err)
	at := bytes.Index(picture, []byte{0xff, 0xdd, 0, 4})
	encoder, _ := (&format.MJPEG{}).CreateEncoder()
	packets, err := encoder.Encode(slices.Concat(picture[:at], picture[at+6:]))
	must(t, err)
	codec, _ := codecOf(&format.MJPEG{})
	rebuilt := filepath.Join(t.TempDir(), "rebuilt.jpg")
	a := &assembler{codec: codec, offer: func(unit accessUnit) { must(t, os.WriteFile(rebuilt, unit.data, 0o600)) }}
	for _, packet := range packets {
		packet.Payload = slices.Insert(packet.Payload, 8, picture[at+4], picture[at+5], 0xff, 0xff)
		packet.Payload[4] += 64
		a.add(packet)
	}
	if readAll(t, Options{Source: rebuilt})[0].sum != readAll(t, Options{Source: path})[0].sum {
		t.Error("the picture has changed")
	}
}

func FuzzAssembler(f *testing.F) {
	f.Add([]byte{0x65, 1, 2}, []byte{0x7c, 0x85, 1}, uint16(1), uint32(0))
	f.Add([]byte{0x26, 1, 2}, []byte{}, uint16(7), uint32(1<<31))
	f.Add([]byte{0x06, 5, 1, 0, 6, 1, 0x80}, []byte{0x4e, 1, 1, 3, 0, 0, 3, 1, 6, 1, 0x80}, uint16(1), uint32(9000))
	f.Fuzz(func(t *testing.T, first, second []byte, sequence uint16, timestamp uint32) {
		for _, offered := range []format.Format{&format.H264{PacketizationMode: 1}, &format.H265{}, &format.MJPEG{}} {
			codec, _ := codecOf(offered)
			a := &assembler{codec: codec, refuse: func(error, int) {}, offer: func(unit accessUnit) {
				if len(unit.data) == 0 || unit.lost < 0 || unit.lost > 1<<18 {
					t.Errorf("got %+v", unit)
				}
				p := unit.packet(codec.id)
				defer p.free()
				p.canStart()
			}}
			a.add(&rtp.Packet{Payload: first})
			a.add(&rtp.Packet{Header: rtp.Header{SequenceNumber: sequence, Timestamp: timestamp, Marker: true}, Payload: second})
			a.add(&rtp.Packet{Header: rtp.Header{SequenceNumber: sequence * 2, Timestamp: timestamp * 3, Marker: true}, Payload: first})
		}
	})
}
