package rtsp

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/sdpunmarshaler"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/login"
)

const soundSDP = "v=0\r\na=control:*\r\nm=audio 0 RTP/AVP 8\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n" +
	"a=fmtp:96 sprop-parameter-sets=Z0IACg==,aM44gA==\r\na=framesize:96 64-48\r\na=control:track1\r\n"

func FuzzSDP(f *testing.F) {
	f.Add(soundSDP, "rtsp://camera/main/")
	f.Add("m=video 0 RTP/AVP 26 98\na=rtpmap:98 H265\na=fmtp:98 sprop-vps=QAEM\na=control:rtsp://[::1]/a", "/b?c")
	f.Fuzz(func(t *testing.T, text, contentBase string) {
		session := parseSDP(text)
		v, err := session.findVideo(nil)
		if err != nil {
			return
		}
		v.isEncrypted = false
		parsed, err := sdpunmarshaler.Unmarshal(v.plainSDP())
		if err == nil {
			err = (&description.Session{}).Unmarshal2(parsed)
		}
		if err != nil {
			t.Errorf("gortsplib refuses %q: %v", v.plainSDP(), err)
		}
		for _, c := range controlsOf(parseURL("rtsp://camera/main"), contentBase, session.get("control"), v.control) {
			if c.track.User != nil || bytes.ContainsAny([]byte(c.track.String()+c.session.String()), "\r\n") {
				t.Errorf("the URLs are %q and %q", c.session, c.track)
			}
		}
	})
}

// deafConn takes whatever is written.
type deafConn struct{ net.Conn }

func (deafConn) Write(data []byte) (int, error)   { return len(data), nil }
func (deafConn) SetWriteDeadline(time.Time) error { return nil }

// FuzzSession plays gortsplib's part against whatever a camera sends.
func FuzzSession(f *testing.F) {
	const ok = "RTSP/1.0 200 OK\r\n"
	described := ok + "\r\nRTSP/1.0 401 No\r\nWWW-Authenticate: Digest realm=a,\r\n nonce=b\r\n\r\n" +
		ok + "Content-Length: 18\r\n\r\nm=video 0 RTP/x 96"
	f.Add([]byte(described + ok + "Session: 1;timeout=5\nTransport: RTP/AVP/TCP;interleaved=0-1\n\n" + ok + "\r\n" +
		"$\x00\x00\x0e\x80\xe0\x00\x01timessrc\x65\x88junk$\x01\x00\x14\x80\xc8\x00\x06ssrcNTP timetime" +
		"OPTIONS * RTSP/1.0\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		address, _ := url.Parse("rtsp://a:b@camera/main")
		s := &session{Conn: deafConn{}, client: NewClient("tcp", time.Second), login: login.New(address.User), overTCP: true}
		s.options = demux.Options{Log: av.NewLogCapture(slog.New(slog.DiscardHandler))}
		s.options.URL = address
		s.reader = messageReader{Reader: bufio.NewReader(bytes.NewReader(data)), channels: [2]int{0, 1}}
		s.newReceiver = func(v *video) *receiver {
			assembler := newAssembler(v.packing, (*av.Packet).Free, func(error, int) {})
			t.Cleanup(assembler.close)
			return &receiver{video: v, assembler: assembler, log: s.log}
		}
		answers := bufio.NewReader(s)
		for _, method := range []base.Method{base.Options, base.Describe, base.Setup, base.Play} {
			s.prepare(&base.Request{Method: method, URL: (*base.URL)(address), Header: base.Header{"Transport": {"RTP/AVP"}}})
			var answer base.Response
			if answer.Unmarshal(answers) != nil || answer.StatusCode != base.StatusOK {
				return
			}
		}
		_, _ = io.Copy(io.Discard, answers)
	})
}

func TestOnlySomeEndsOfASessionTeachAboutKeepalives(t *testing.T) {
	const period = 20 * time.Second
	start, first := time.Now(), []base.Method{base.GetParameter}
	for lasted, want := range map[time.Duration]keepaliveHabits{
		100 * time.Millisecond: {},
		10 * time.Second:       {period: 5 * time.Second},
		period:                 {avoided: first},
		2 * period:             {},
		61 * time.Second:       {avoided: first},
		time.Hour:              {},
	} {
		k := keepalive{timeout: time.Minute, methods: first}
		if lasted >= period {
			k.firstSent = start.Add(period)
		}
		got := k.learn(keepaliveHabits{}, period, start, start.Add(lasted))
		if got.period != want.period || !slices.Equal(got.avoided, want.avoided) {
			t.Errorf("after %s: got %+v, want %+v", lasted, got, want)
		}
	}
}
