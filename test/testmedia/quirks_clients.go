package testmedia

import (
	"strings"

	"github.com/pion/rtp"
)

const endlessAnswer = "RTSP/1.0 200 OK\r\nContent-Length: 99999999999\r\n\r\n"

// These quirks stand for whatever our client cannot take and FFmpeg's can, so they stay so as ours improves.
var (
	// GarblesOurAnswers states a length that no answer has.
	GarblesOurAnswers = Quirk{Name: "garbles our answers", Wire: func(v *Visit, _ Message, data []byte) []byte {
		if v.IsFFmpeg() {
			return data
		}
		return []byte(endlessAnswer)
	}}
	// HangsUpOnUs does so at DESCRIBE.
	HangsUpOnUs = Quirk{Name: "hangs up on us", Request: func(v *Visit, r *Request) {
		if !v.IsFFmpeg() && r.Method == "DESCRIBE" {
			v.Close()
		}
	}}
	// SendsUsNothing agrees to everything.
	SendsUsNothing = losing("sends us nothing", func(v *Visit, _ int) bool { return !v.IsFFmpeg() })
	// SpoilsOurGOPs loses the third frame of each.
	SpoilsOurGOPs = losing("spoils our GOPs", func(v *Visit, n int) bool { return !v.IsFFmpeg() && n%10 == 2 })
	// SpoilsAllButOurFirst loses a packet of each later frame.
	SpoilsAllButOurFirst = Quirk{
		Name: "spoils all but our first",
		Numbered: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if v.IsFFmpeg() || n < 3 {
				return packets
			}
			return packets[1:]
		},
	}
	// GarblesALaterMessage does so after a GOP.
	GarblesALaterMessage = Quirk{
		Name: "garbles a later message",
		Packets: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if !v.IsFFmpeg() && n == 10 {
				_, _ = v.conn.Write([]byte(endlessAnswer))
			}
			return packets
		},
	}

	// SpoilsAllGOPs is a bad network, which no client cures.
	SpoilsAllGOPs = losing("spoils all GOPs", func(_ *Visit, n int) bool { return n%10 == 2 })
	// SilentOverTCP agrees to it, and sends only by UDP.
	SilentOverTCP = losing("silent over TCP", func(v *Visit, _ int) bool { return v.Transport == "TCP" })
)

// IsFFmpeg tells which client has connected.
func (v *Visit) IsFFmpeg() bool { return strings.HasPrefix(v.Agent, "Lavf") }

func losing(name string, loses func(v *Visit, frame int) bool) Quirk {
	return Quirk{Name: name, Numbered: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
		if loses(v, n) {
			return nil
		}
		return packets
	}}
}
