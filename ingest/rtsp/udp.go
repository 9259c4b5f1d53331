package rtsp

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"github.com/streamd-io/streamd/ingest/demux"
)

// portTimeout is how long a camera's port must be silent before another stream from that host may take its place.
const portTimeout = 500 * time.Millisecond

// udpServer is where a camera says that it sends from.
type udpServer struct {
	source netip.Addr // if it names one
	port   int
}

// socket is the one for RTP or for RTCP. It takes the packets itself, since gortsplib drops those that are over
// 1,472 bytes, come from a second port, or have another payload type.
type socket struct {
	*net.UDPConn
	session *session
	buffer  []byte
	port    uint16    // that the video comes from
	heard   time.Time // from it
	camera  *net.UDPAddr
}

// listen makes do with the socket buffer that the system grants.
func (s *session) listen(network, address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket(network, address)
	udp, isUDP := conn.(*net.UDPConn)
	if !isUDP {
		return conn, err
	}
	_ = udp.SetReadBuffer(demux.UDPBufferBytes)
	peer, isTCP := s.RemoteAddr().(*net.TCPAddr)
	if s.video.isEncrypted || s.isSetUp || !isTCP {
		return udp, nil
	}
	return &socket{UDPConn: udp, session: s, buffer: make([]byte, 1<<16), camera: &net.UDPAddr{IP: peer.IP, Port: 2}}, nil
}

// ReadFrom leaves gortsplib what its receiver reports and its timeout need.
func (s *socket) ReadFrom(rest []byte) (int, net.Addr, error) {
	receiver := s.session.receiver
	isForRTP := s.LocalAddr().(*net.UDPAddr).Port%2 == 0
	for {
		n, from, err := s.ReadFromUDPAddrPort(s.buffer)
		if err != nil {
			return 0, nil, err
		}
		data := s.buffer[:n]
		switch host := from.Addr().Unmap().WithZone(""); {
		case !s.camera.IP.Equal(host.AsSlice()) && host != s.session.server.source:
		case isRTCP(data):
			receiver.takeRTCP(data)
			if !isForRTP {
				return copy(rest, data), s.camera, nil
			}
		case isForRTP && n >= rtpHeaderBytes && s.follows(from.Port(), data):
			receiver.takeRTP(bytes.Clone(data))
			data[0], data[1] = rtpVersion<<6, s.session.video.payloadType
			return copy(rest, data[:rtpHeaderBytes]), s.camera, nil
		}
	}
}

// follows lets the video move to another port. It keeps out what a recorder still sends for an earlier session.
func (s *socket) follows(port uint16, packet []byte) bool {
	now := time.Now()
	isSameSource := binary.BigEndian.Uint32(packet[8:]) == s.session.receiver.source.Load()
	if port != s.port && int(port) != s.session.server.port && !isSameSource && now.Sub(s.heard) < portTimeout {
		return false
	}
	s.port, s.heard = port, now
	return true
}
