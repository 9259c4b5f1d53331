package testmedia

import (
	"bytes"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/pion/rtp"
)

// SessionQuirks are those of logins, descriptions, requests and transports. Every frame can be whole after each.
var SessionQuirks = slices.Concat(LoginQuirks, SDPQuirks, answerQuirks, transportQuirks)

// respelling changes the text of answers. The pattern must not match in a description.
func respelling(name, group, transport, pattern, with string) Quirk {
	matcher := regexp.MustCompile(pattern)
	return Quirk{Name: name, Group: group, Transport: transport, Wire: func(_ *Visit, kind Message, data []byte) []byte {
		if kind != AnswerMessage {
			return data
		}
		head, body, isWhole := bytes.Cut(data, []byte("\r\n\r\n"))
		if !isWhole {
			return data
		}
		return append(matcher.ReplaceAll(append(slices.Clip(head), "\r\n\r\n"...), []byte(with)), body...)
	}}
}

func refusingOptions(name string, status int) Quirk {
	return Quirk{Name: name, Group: "options", Answer: func(_ *Visit, r *Request, a *Answer) {
		if r.Method == "OPTIONS" && a.Status == 200 {
			a.Refuse(status, "No")
		}
	}}
}

// betweenPackets sends something else before the RTP packets of one frame in so many, or thereabouts.
func betweenPackets(name string, every uint16, data string) Quirk {
	return Quirk{Name: name, Group: "wire", Transport: "TCP", Wire: func(v *Visit, kind Message, packet []byte) []byte {
		if kind != RTPMessage || v.Transport != "TCP" || v.Sequence%every != 0 {
			return packet
		}
		return append([]byte(data), packet...)
	}}
}

// beforeFrames sends a packet of its own before each frame.
func beforeFrames(name string, kind Message, data string) Quirk {
	return Quirk{Name: name, Group: "wire", Packets: func(v *Visit, _ int, packets []*rtp.Packet) []*rtp.Packet {
		v.Transmit(kind, []byte(data))
		return packets
	}}
}

// onChannels sends on channels of its own, and says so if it is given the words.
func onChannels(name string, channels [2]byte, words string) Quirk {
	return Quirk{Name: name, Group: "transport", Transport: "TCP", Answer: func(v *Visit, r *Request, a *Answer) {
		if r.Method != "SETUP" || a.Status != 200 || v.Transport != "TCP" || strings.Contains(r.URL, OtherControl) {
			return
		}
		if v.Channels = channels; words != "" {
			a.Set("Transport", "RTP/AVP/TCP;unicast;interleaved="+words)
		}
	}}
}

// atFrame changes a visit just before a frame.
func atFrame(name, group, transport string, frame int, change func(*Visit)) Quirk {
	return Quirk{Name: name, Group: group, Transport: transport, Units: func(v *Visit, n int, units [][]byte) [][]byte {
		if n == frame {
			change(v)
		}
		return units
	}}
}

func moveToAnotherPort(v *Visit) {
	if v.Transport != "UDP" {
		return
	}
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		v.Camera.t.Error(err)
		return
	}
	_ = v.Sockets[0].Close()
	v.Sockets[0] = socket
}

var answerQuirks = []Quirk{
	refusingOptions("OPTIONS is not implemented", 501),
	refusingOptions("OPTIONS is not allowed", 405),
	respelling("no CSeq", "cseq", "", `CSeq: .*\n`, ""),
	respelling("CSeq is always 1", "cseq", "", `CSeq: \d+`, "CSeq: 1"),
	respelling("CSeq with zeros, in lower case", "cseq", "", `CSeq: `, "cseq:00"),
	respelling("no Content-Type", "type", "", `Content-Type: .*\n`, ""),
	respelling("another Content-Type", "type", "", `application/sdp`, "text/plain"),
	respelling("spaces around Content-Length", "", "", `Content-Length: (\d+)`, "Content-Length:  $1 "),
	respelling("headers that end in LF", "spelling", "", `\r\n`, "\n"),
	respelling("a header with no colon", "spelling", "", `\r\n\r\n`, "\r\nIPCamera\r\n\r\n"),
	respelling("a long header", "spelling", "", `\r\n\r\n`, "\r\nX-Info: "+strings.Repeat("x", 3000)+"\r\n\r\n"),
	respelling("RTSP/1.1, and no reason", "spelling", "", `^RTSP/1.0 (\d+).*\r`, "RTSP/1.1 $1\r"),
	respelling("an empty line before answers", "spelling", "", `^`, "\r\n"),
	respelling("100 Continue", "spelling", "", `^`, "RTSP/1.0 100 Continue\r\n\r\n"),
	respelling("no Session", "session", "", `Session: .*\n`, ""),
	respelling("a bad session timeout", "session", "", `;timeout=60`, " ; timeout = never;;"),
	respelling("two Sessions", "session", "", `Session: .*\n`, "$0$0"),
	{Name: "answers come twice", Group: "cseq", Wire: func(_ *Visit, kind Message, data []byte) []byte {
		if kind == AnswerMessage {
			return bytes.Repeat(data, 2)
		}
		return data
	}},
}

var transportQuirks = []Quirk{
	respelling("no Transport", "transport", "", `Transport: .*\n`, ""),
	respelling("bad fields in Transport", "transport", "", `;unicast`, ";unicast;ssrc=none;mode=receive;ttl=;source="),
	respelling("no interleaved channels", "transport", "TCP", `;interleaved=[\d-]+`, ""),
	respelling("interleaved, but not called TCP", "transport", "TCP", `RTP/AVP/TCP`, "RTP/AVP"),
	respelling("no server ports", "transport", "UDP", `;server_port=[\d-]+`, ""),
	respelling("server ports of zero", "transport", "UDP", `;server_port=[\d-]+`, ";server_port=0-0"),
	respelling("a source that is wrong", "transport", "UDP", `;server_port`, ";source=127.0.0.2;server_port"),
	onChannels("other channels than asked for", [2]byte{40, 41}, "40-41"),
	onChannels("one channel is named", [2]byte{6, 7}, "6"),
	onChannels("RTCP on the channel of RTP", [2]byte{8, 8}, "8-8"),
	onChannels("other channels than agreed", [2]byte{4, 5}, ""),

	betweenPackets("zeros between packets", 1, "\x00\x00\x00"),
	betweenPackets("text between packets", 1, "RTP TEST $ PLAY\r\n"),
	betweenPackets("a stray $ between packets", 1, "\r\n$\x00\xff\xff\x01$"),
	betweenPackets("an empty packet", 1, "$\x00\x00\x00"),
	betweenPackets("a track that was not asked for", 1, "$\x0a\x00\x10\x80\x08\x00\x01timessrc$\x00\x00\x09"),
	betweenPackets("answers to nothing", 3, "RTSP/1.0 200 OK\r\nCSeq: 0\r\n\r\n"),
	betweenPackets("the camera's own requests", 3, "SET_PARAMETER * RTSP/1.0\r\nCSeq: 9\r\nContent-Length: 2\r\n\r\n$$"),
	beforeFrames("RTCP that is noise", RTCPMessage, "\x80\xc8\xff\xffnoise"),
	beforeFrames("RTCP on the port of RTP", RTPMessage, "\x80\xc9\x00\x01ssrc\x81\xca\x00\x02ssrc\x01\x01a\x00"),
	beforeFrames("sound on the video's channel", RTPMessage, "\x80\x08\x00\x01timessrcsound"),
	{
		Name: "a packet before the answer to PLAY", Group: "wire", Transport: "TCP",
		Request: func(v *Visit, r *Request) {
			if r.Method == "DESCRIBE" || r.Method == "PLAY" {
				v.Write(Interleave(1, []byte("\x80\xc9\x00\x01ssrc")))
			}
		},
	},

	atFrame("another payload type than announced", "numbers", "", 0, func(v *Visit) { v.PayloadType = 111 }),
	atFrame("a new SSRC", "numbers", "", 10, func(v *Visit) { v.SSRC++ }),
	atFrame("another port than announced", "port", "UDP", 0, moveToAnotherPort),
	atFrame("a new port", "port", "UDP", 10, moveToAnotherPort),
	{Name: "large datagrams", Group: "size", Transport: "UDP", Setup: func(c *OddCamera) { c.PacketBytes = 8000 }},
	{
		Name: "a vendor's packets take sequence numbers", Group: "numbers",
		Packets: func(_ *Visit, _ int, packets []*rtp.Packet) []*rtp.Packet {
			if len(packets) == 0 {
				return nil
			}
			vendors := &rtp.Packet{Header: packets[0].Header, Payload: []byte("private data")}
			vendors.PayloadType = 112
			return append(packets, vendors)
		},
	},
}
