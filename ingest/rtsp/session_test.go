package rtsp_test

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/ntp"
	"github.com/pion/rtcp"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func oddCamera(t *testing.T, footage *testmedia.Footage, quirks ...testmedia.Quirk) *testmedia.OddCamera {
	return (&testmedia.OddCamera{Footage: footage, Quirks: quirks}).Start(t)
}

func byOurClient(camera *testmedia.OddCamera, transport string) Options {
	return Options{
		Source: camera.URL, Username: camera.Username, Password: camera.Password,
		RTSPClient: ingest.ClientOwn, RTSPTransport: strings.ToLower(transport), Lossless: true,
	}
}

func TestOurClientPlaysEachQuirkOfASession(t *testing.T) {
	footage := map[string]*testmedia.Footage{}
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		footage[codec] = testmedia.Footage{Codec: codec}.Film(t)
	}
	for _, quirk := range testmedia.SessionQuirks {
		for codec := range footage {
			for _, transport := range []string{"TCP", "UDP"} {
				isForCodec := slices.Contains(quirk.Codecs, codec) || quirk.Codecs == nil && codec == "h264"
				if !isForCodec || quirk.Transport != "" && quirk.Transport != transport {
					continue
				}
				t.Run(quirk.Name+"/"+codec+"/"+transport, func(t *testing.T) {
					t.Parallel()
					camera := &testmedia.OddCamera{
						Footage: footage[codec], Quirks: []testmedia.Quirk{quirk}, Pace: time.Millisecond, Frames: 20,
					}
					frames, err := Read(t, byOurClient(camera.Start(t), transport), 15)
					Must(t, err)
					WantNumbers(t, frames, Span(0, 14))
					if slices.ContainsFunc(frames, func(f Seen) bool { return f.Damaged }) {
						t.Error("a frame is marked as damaged")
					}
					if wrong, connections := camera.WrongLogins.Load(), camera.Connections.Load(); wrong > 0 || connections > 1 {
						t.Errorf("it took %d connections and %d wrong logins", connections, wrong)
					}
				})
			}
		}
	}
}

func TestARightPasswordOutlastsAFirstRefusal(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	renewing := testmedia.Digest{Silent: true}.Quirk("its first nonce is forgotten")
	check := renewing.Login
	renewing.Login = func(v *testmedia.Visit, r *testmedia.Request) ([]string, bool) {
		if v.State["asked"] == nil {
			v.State["asked"] = true
			return []string{`Digest realm="camera", nonce="forgotten"`}, false
		}
		return check(v, r)
	}
	boasting := testmedia.Digest{Uses: 2, Others: []string{`Digest realm="camera", nonce="1", algorithm=SHA-256`}}
	for _, quirk := range []testmedia.Quirk{renewing, boasting.Quirk("only MD5 works")} {
		camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{quirk}, Pace: time.Millisecond}
		if _, err := Read(t, byOurClient(camera.Start(t), "auto"), 5); err != nil || camera.WrongLogins.Load() > 1 {
			t.Errorf("%s: got %v after %d wrong logins", quirk.Name, err, camera.WrongLogins.Load())
		}
	}
}

func TestAWrongPasswordIsSentOnceForEachTryAndOnceMore(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	for _, quirk := range testmedia.LoginQuirks {
		camera := oddCamera(t, footage, quirk)
		options := byOurClient(camera, "auto")
		options.Password = "guess"
		const tries = 3
		v := View(t, options)
		for range tries - 1 {
			v.WantFailure(failure.Unauthorized, "password")
			v.Again()
		}
		v.WantFailure(failure.Unauthorized, "password")
		want := int64(tries + 1) // each of these changes its nonce after a wrong login
		if quirk.Name == "Basic" {
			want = tries
		}
		if got := camera.WrongLogins.Load(); got != want {
			t.Errorf("%s: got %d wrong logins", quirk.Name, got)
		}
	}
}

func TestAHangUpAtTheLoginIsToldApart(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	hangsUp := testmedia.Quirk{Answer: func(v *testmedia.Visit, r *testmedia.Request, _ *testmedia.Answer) {
		if r.Header.Get("Authorization") != "" {
			v.Close()
		}
	}}
	for _, from := range []string{"OPTIONS", "DESCRIBE", "SETUP", "PLAY"} {
		camera := oddCamera(t, footage, testmedia.Digest{From: from}.Quirk("login"), hangsUp)
		_, err := Read(t, byOurClient(camera, "auto"), 1)
		if !errors.Is(err, rtsp.ErrHungUpOnLogin) || camera.Connections.Load() != 1 {
			t.Errorf("at %s: got %v after %d connections", from, err, camera.Connections.Load())
		}
	}
}

func TestWhatOurClientCannotPlayFailsWithoutAWait(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	answering := func(method string, change func(*testmedia.Answer)) testmedia.Quirk {
		return testmedia.Quirk{Answer: func(_ *testmedia.Visit, r *testmedia.Request, a *testmedia.Answer) {
			if r.Method == method {
				change(a)
			}
		}}
	}
	describing := func(sdp string) testmedia.Quirk {
		return answering("DESCRIBE", func(a *testmedia.Answer) { a.Body = sdp })
	}
	for words, quirk := range map[string]testmedia.Quirk{
		"lists no tracks":          describing("<html>"),
		"codec is MP4V-ES/90000":   describing("m=video 0 RTP/AVP 96\na=rtpmap:96 MP4V-ES/90000"),
		"codec is payload type 33": describing("m=application 0 RTP/AVP 33"),
		"over the limit":           answering("DESCRIBE", func(a *testmedia.Answer) { a.Set("Content-Length", "999999") }),
		"not RTSP that we can use": {Wire: func(_ *testmedia.Visit, _ testmedia.Message, data []byte) []byte {
			return data[len("RTSP"):]
		}},
		"refuses to set up": answering("SETUP", func(a *testmedia.Answer) { a.Refuse(500, "No") }),
		"only multicast": answering("SETUP", func(a *testmedia.Answer) {
			a.Set("Transport", "RTP/AVP;multicast")
		}),
		"refuses to play":           answering("PLAY", func(a *testmedia.Answer) { a.Refuse(455, "No") }),
		"kind of login that we do ": testmedia.Digest{Algorithm: "SM3", Others: []string{"Basic"}}.Quirk("login"),
	} {
		options := byOurClient(oddCamera(t, footage, quirk), "auto")
		options.StartTimeout = time.Hour
		View(t, options).WantFailure(failure.Unsupported, words)
	}
}

func TestAnAnnouncedClockRateCounts(t *testing.T) {
	camera := oddCamera(t, nil, testmedia.Quirk{SDP: func(_ *testmedia.Visit, sdp string) string {
		return strings.Replace(sdp, "/90000", "/45000", 1)
	}})
	v := View(t, byOurClient(camera, "TCP"))
	camera.Viewer()
	camera.Send(0, 9)
	if frames := v.Until(5); len(frames) != 6 || frames[5].PTS-frames[0].PTS != time.Second {
		t.Errorf("got %+v", ShownOf(frames...))
	}
}

func TestThePayloadTypeMayChange(t *testing.T) {
	camera := oddCamera(t, nil, testmedia.Quirk{Units: func(v *testmedia.Visit, n int, units [][]byte) [][]byte {
		v.PayloadType = uint8(96 + min(n/10, 1))
		return units
	}})
	v := View(t, byOurClient(camera, "TCP"))
	camera.Viewer()
	camera.Send(0, 29)
	WantNumbers(t, v.Until(25), Span(0, 9), Span(20, 25))
}

func TestOnlyADateIsTheCamerasTime(t *testing.T) {
	footage := testmedia.Footage{}.Film(t)
	date := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	for name, clock := range map[string]uint64{
		"a date":                   ntp.Encode(date),
		"zero":                     0,
		"an hour since its start":  3600 << 32,
		"an hour since 1970":       ntp.Encode(time.Unix(3600, 0)),
		"Unix's seconds for NTP's": uint64(date.Unix()) << 32,
	} {
		reporting := testmedia.Quirk{Reports: func(v *testmedia.Visit, _ int, _ []rtcp.Packet) []rtcp.Packet {
			noise := rtcp.RawPacket("\x81\xca\x00\x09ssrc")
			return []rtcp.Packet{&rtcp.SenderReport{SSRC: v.SSRC, NTPTime: clock, RTPTime: v.Timestamp}, &noise}
		}}
		for _, byFFmpeg := range []bool{false, true} {
			camera := oddCamera(t, footage, reporting)
			options := byOurClient(camera, "TCP")
			if byFFmpeg {
				options.RTSPClient = ingest.ClientFFmpeg
			}
			v := View(t, options)
			camera.Viewer()
			camera.Send(0, 40)
			frames, want := v.Until(23), time.Time{}
			if name == "a date" {
				want = date.Add(2300 * time.Millisecond)
			}
			if got := frames[len(frames)-1].CameraTime; !got.Round(time.Millisecond).Equal(want) {
				t.Errorf("%s, by FFmpeg %t: got %s", name, byFFmpeg, got)
			}
		}
	}
}

func TestAnEarlierSessionsDatagramsAreKeptOut(t *testing.T) {
	other, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Must(t, err)
	defer other.Close()
	doubled := testmedia.Quirk{Wire: func(v *testmedia.Visit, kind testmedia.Message, data []byte) []byte {
		if kind != testmedia.RTPMessage {
			return data
		}
		_, _ = v.Sockets[0].WriteToUDP(data, v.Peers[0])
		_, _ = other.WriteToUDP([]byte("\x80\xe0\x70\x00timessrc\x65\x88noise"), v.Peers[0])
		return nil
	}}
	camera := oddCamera(t, nil, doubled)
	v := View(t, byOurClient(camera, "UDP"))
	camera.Viewer()
	camera.Send(0, 19)
	WantNumbers(t, v.Until(15), Span(0, 15))
}

func TestACameraThatInsistsGetsEveryTrackSetUp(t *testing.T) {
	named := func(name string) testmedia.Quirk {
		all := slices.Concat(testmedia.FieldQuirks, testmedia.SessionQuirks)
		return all[slices.IndexFunc(all, func(q testmedia.Quirk) bool { return q.Name == name })]
	}
	for _, refused := range []string{"TCP", "UDP"} {
		quirks := []testmedia.Quirk{named("every track must be set up"), named("a login from SETUP on")}
		camera := &testmedia.OddCamera{Quirks: quirks, Refuses: refused, Pace: time.Millisecond, Frames: 20}
		frames, err := Read(t, byOurClient(camera.Start(t), "auto"), 15)
		Must(t, err)
		WantNumbers(t, frames, Span(0, 14))
	}
}
