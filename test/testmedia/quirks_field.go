package testmedia

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/pion/rtcp"
)

// FieldQuirks come from the specifications, bug reports and what FFmpeg puts up with, and not from our own code.
// Some lose frames for good.
var FieldQuirks = slices.Concat(
	demandingQuirks, wordingQuirks, reportQuirks, streamQuirks, lossQuirks, numberingQuirks, framingQuirks,
)

// demanding refuses a method unless a condition holds.
func demanding(name, group, method string, holds func(v *Visit, r *Request) bool) Quirk {
	return Quirk{Name: name, Group: group, Answer: func(v *Visit, r *Request, a *Answer) {
		if r.Method == method && a.Status == 200 && !holds(v, r) {
			a.Refuse(400, "Bad Request")
		}
		if strings.Contains(r.URL, OtherControl) {
			v.State["saw "+OtherControl] = true
		}
		v.State["saw "+r.Method] = true
	}}
}

func withSDP(quirk, other Quirk) Quirk {
	quirk.SDP = other.SDP
	return quirk
}

var demandingQuirks = []Quirk{
	demanding("OPTIONS must come first", "options", "DESCRIBE", func(v *Visit, _ *Request) bool {
		return v.State["saw OPTIONS"] != nil
	}),
	demanding("DESCRIBE must say what it accepts", "", "DESCRIBE", func(_ *Visit, r *Request) bool {
		return r.Header.Get("Accept") == "application/sdp"
	}),
	demanding("PLAY must have a Range", "", "PLAY", func(_ *Visit, r *Request) bool {
		return r.Header.Get("Range") != ""
	}),
	demanding("PLAY must name the Content-Base", "control", "PLAY", func(v *Visit, r *Request) bool {
		return r.URL == v.Camera.URL+"/"
	}),
	demanding("PLAY must have the bare session", "session", "PLAY", func(v *Visit, r *Request) bool {
		return r.Header.Get("Session") == v.Session
	}),
	withSDP(
		demanding("every track must be set up", "other track", "PLAY", func(v *Visit, _ *Request) bool {
			return v.State["saw "+OtherControl] != nil
		}),
		otherTrack("", false, "m=audio 0 RTP/AVP 8"),
	),
	{
		Name: "a redirect", Group: "control",
		Answer: func(v *Visit, r *Request, a *Answer) {
			if r.Method == "DESCRIBE" && a.Status == 200 && !strings.HasSuffix(r.URL, "token=1") {
				a.Refuse(302, "Moved Temporarily")
				a.Set("Location", v.Camera.URL+"?token=1")
			}
		},
	},
	{Name: "one viewer at a time", Setup: func(c *OddCamera) { c.OneViewer = true }},
	{Name: "a path with a query", Group: "control", Setup: func(c *OddCamera) { c.Path = "/cam/live?channel=1&type=0" }},
	{
		Name: "a firewall that a datagram must open", Group: "port", Transport: "UDP",
		Request: func(v *Visit, r *Request) {
			if r.Method != "PLAY" || v.Transport != "UDP" || v.State["open"] != nil {
				return
			}
			_ = v.Sockets[0].SetReadDeadline(time.Now().Add(time.Second))
			_, _, err := v.Sockets[0].ReadFromUDP(make([]byte, 1500))
			v.State["open"] = err == nil
		},
		Wire: func(v *Visit, kind Message, data []byte) []byte {
			if kind == RTPMessage && v.State["open"] == false {
				return nil
			}
			return data
		},
	},
}

func inAnswer(name, method, header, value string) Quirk {
	return Quirk{Name: name, Answer: func(_ *Visit, r *Request, a *Answer) {
		if r.Method == method && a.Status == 200 {
			a.Set(header, value)
		}
	}}
}

var wordingQuirks = []Quirk{
	inAnswer("a bad RTP-Info", "PLAY", "RTP-Info", "url=;seq=-1;rtptime=0;ssrc=x,,"),
	inAnswer("an RTP-Info that is wrong", "PLAY", "RTP-Info", "url="+VideoControl+";seq=40000;rtptime=4000000000"),
	inAnswer("a bad Range", "PLAY", "Range", "npt=now--0.000;time="),
	inAnswer("another Session in the answer to PLAY", "PLAY", "Session", "0"),
	inAnswer("a Session in the answer to DESCRIBE", "DESCRIBE", "Session", "4F2A91C7"),
	inAnswer("Connection: close, in name only", "DESCRIBE", "Connection", "close"),
	inAnswer("a Public that leaves out PLAY", "OPTIONS", "Public", "DESCRIBE SETUP"),
	respelling("an SSRC in Transport that is wrong", "transport", "", `;unicast`, ";unicast;ssrc=0000BEEF"),
	respelling("a Transport in lower case", "transport", "", `RTP/AVP`, "rtp/avp"),
	respelling("a Transport that ends in a comma", "transport", "", `(Transport: .*)\r`, "$1;,\r"),
	respelling("client ports that are wrong", "transport", "UDP", `client_port=[\d-]+`, "client_port=0-1"),
	{Name: "a long session name with odd characters", Group: "session", Request: func(v *Visit, _ *Request) {
		v.Session = strings.Repeat("{a/b=+}", 40)
	}},
	{Name: "a body in the answer to PLAY", Answer: func(_ *Visit, r *Request, a *Answer) {
		if r.Method == "PLAY" && a.Status == 200 {
			a.Body = "$position: 0\r\n\r\n"
		}
	}},
	{Name: "messages in pieces", Group: "wire", Wire: func(v *Visit, kind Message, data []byte) []byte {
		const cut = 3
		if len(data) <= cut || kind != AnswerMessage && v.Transport != "TCP" {
			return data
		}
		v.Write(data[:cut])
		return data[cut:]
	}},

	otherTrack("ONVIF's metadata", true, "m=application 0 RTP/AVP 107", "a=rtpmap:107 vnd.onvif.metadata/90000"),
	otherTrack("a backchannel", true, "m=audio 0 RTP/AVP 0", "a=sendonly"),
	otherTrack("a second video track", false, "m=video 0 RTP/AVP 98", "a=rtpmap:98 H264/90000"),
	otherTrack("audio with the video's payload type", true, "m=audio 0 RTP/AVP 96", "a=rtpmap:96 L16/8000"),
	replacing("the feedback profile", "lines", `(m=video \S+ RTP/AVP)`, "${1}F"),
	replacing("a profile that names TCP", "lines", `(m=video \S+ RTP/AVP)`, "$1/TCP"),
	replacing("formats that are never sent", "lines", `(m=video.*)\r\n`, "$1 120 121\r\n"),
	replacing("fmtp before rtpmap", "format", `(a=rtpmap:\d+ H264.*\n)(a=fmtp.*\n)`, "$2$1", "h264"),
	replacing("a size that is wrong", "", `(m=video \S+ \S+ (\d+).*\n)`,
		"${1}a=framesize:$2 1920-1080\r\na=x-dimensions:1920,1080\r\na=framerate:0.0\r\n"),
	replacing("a range with an end", "", `(t=0 0.*\n)`, "${1}a=range:npt=0-1.5\r\n"),
	replacing("a name that is not UTF-8", "", `s=Camera`, "s=\xc9\xe3\xcf\xf1\xbb\xfa"),
	replacing("a long description", "", `(t=0 0.*\n)`,
		"$1"+strings.Repeat("a=x-vendor:"+strings.Repeat("0", 200)+"\r\n", 50)),
	replacing("sets from an earlier setting", "format", `mode=1`,
		"mode=1;profile-level-id=42001e;sprop-parameter-sets=Z0IAHpWoKA9k,aM48gA==", "h264"),
	{Name: "a payload type below 96", Codecs: withUnits, Group: "numbers", Request: func(v *Visit, _ *Request) {
		v.PayloadType = 35
	}},
}

// reporting sends RTCP before every fifth frame.
func reporting(name string, report func(v *Visit, n int) rtcp.Packet) Quirk {
	return Quirk{Name: name, Group: "reports", Reports: func(v *Visit, n int, reports []rtcp.Packet) []rtcp.Packet {
		if n%5 != 0 {
			return reports
		}
		return append(reports, report(v, n))
	}}
}

var reportQuirks = []Quirk{
	reporting("sender reports of zero", func(v *Visit, _ int) rtcp.Packet { return &rtcp.SenderReport{SSRC: v.SSRC} }),
	reporting("sender reports of another source", func(*Visit, int) rtcp.Packet {
		return &rtcp.SenderReport{SSRC: 1, NTPTime: 3_900_000_000 << 32}
	}),
	reporting("sender reports that jump about", func(v *Visit, n int) rtcp.Packet {
		return &rtcp.SenderReport{SSRC: v.SSRC, NTPTime: uint64(3_900_000_000-n%3*3600) << 32, RTPTime: uint32(n) << 27}
	}),
	reporting("a vendor's RTCP", func(*Visit, int) rtcp.Packet {
		return new(rtcp.RawPacket(append([]byte{0x80, 204, 0, 9}, bytes.Repeat([]byte("name"), 9)...)))
	}),
}
