package testmedia

import (
	"crypto/md5"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// VideoControl names the video in an OddCamera's description. A SETUP whose URL holds OtherControl is agreed to and
// gets nothing, and any other SETUP is for the video. So a quirk that adds a track names it with OtherControl.
const (
	VideoControl = "trackID=1"
	OtherControl = "other"
)

func (v *Visit) handle(r *Request) {
	v.Agent = r.Header.Get("User-Agent")
	a := &Answer{Status: 200, Reason: "OK", Header: []string{"CSeq: " + r.Header.Get("CSeq")}}
	if v.admits(r, a) {
		for _, quirk := range v.Camera.Quirks {
			if quirk.Request != nil {
				quirk.Request(v, r)
			}
		}
		v.answer(r, a)
	}
	for _, quirk := range v.Camera.Quirks {
		if quirk.Answer != nil {
			quirk.Answer(v, r, a)
		}
	}
	agreed := a.Status/100 == 2
	if agreed && (r.Method == "SETUP" || r.Method == "TEARDOWN") {
		v.hasSession.Store(r.Method == "SETUP")
	}
	v.Transmit(AnswerMessage, a.marshal())
	switch {
	case agreed && r.Method == "PLAY":
		v.play()
	case agreed && (r.Method == "TEARDOWN" || r.Method == "PAUSE"):
		v.playing = false
	}
}

func (v *Visit) admits(r *Request, a *Answer) bool {
	login := plainDigest
	for _, quirk := range v.Camera.Quirks {
		if quirk.Login != nil {
			login = quirk.Login
		}
	}
	challenges, wrong := login(v, r)
	if wrong {
		v.Camera.WrongLogins.Add(1)
	}
	if len(challenges) > 0 {
		a.Refuse(401, "Unauthorized")
	}
	for _, challenge := range challenges {
		a.Header = append(a.Header, "WWW-Authenticate: "+challenge)
	}
	return len(challenges) == 0
}

var loginField = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]*))`)

// LoginFields returns the fields of the request's Digest login.
func (r *Request) LoginFields() map[string]string {
	fields := map[string]string{}
	for _, field := range loginField.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		fields[field[1]] = field[2] + field[3]
	}
	return fields
}

func plainDigest(v *Visit, r *Request) (challenges []string, wrong bool) {
	hash := func(parts ...string) string { return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":")))) }
	c, fields := v.Camera, r.LoginFields()
	right := hash(hash(c.Username, "camera", c.Password), "4e6f", hash(r.Method, fields["uri"]))
	if c.Username == "" || r.Method == "OPTIONS" || fields["response"] == right {
		return nil, false
	}
	return []string{`Digest realm="camera", nonce="4e6f"`}, r.Header.Get("Authorization") != ""
}

func (v *Visit) answer(r *Request, a *Answer) {
	switch r.Method {
	case "OPTIONS":
		a.Set("Public", "OPTIONS, DESCRIBE, SETUP, PLAY, PAUSE, GET_PARAMETER, TEARDOWN")
	case "DESCRIBE":
		a.Set("Content-Base", v.Camera.URL+"/")
		a.Set("Content-Type", "application/sdp")
		a.Body = v.describe()
	case "SETUP":
		v.setup(r, a)
	case "PLAY", "PAUSE", "GET_PARAMETER", "SET_PARAMETER", "TEARDOWN":
		a.Set("Session", v.Session)
		if r.Method == "PLAY" && v.Transport == "" {
			a.Refuse(455, "Method Not Valid in This State")
		}
	default:
		a.Refuse(501, "Not Implemented")
	}
}

func (v *Visit) describe() string {
	sdp := "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=Camera\r\nc=IN IP4 0.0.0.0\r\nt=0 0\r\na=control:*\r\n"
	sdp += fmt.Sprintf("m=video 0 RTP/AVP %d\r\n", v.PayloadType)
	switch v.Camera.Showing().Codec {
	case "hevc":
		sdp += fmt.Sprintf("a=rtpmap:%d H265/90000\r\n", v.PayloadType)
	case "mjpeg":
		sdp += fmt.Sprintf("a=rtpmap:%d JPEG/90000\r\n", v.PayloadType)
	default:
		sdp += fmt.Sprintf("a=rtpmap:%d H264/90000\r\na=fmtp:%[1]d packetization-mode=1\r\n", v.PayloadType)
	}
	sdp += "a=control:" + VideoControl + "\r\n"
	for _, quirk := range v.Camera.Quirks {
		if quirk.SDP != nil {
			sdp = quirk.SDP(v, sdp)
		}
	}
	return sdp
}

var transportPair = regexp.MustCompile(`(interleaved|client_port)=(\d+)(?:-(\d+))?`)

func (v *Visit) setup(r *Request, a *Answer) {
	asked := transportPair.FindStringSubmatch(r.Header.Get("Transport"))
	transport := "UDP"
	if asked != nil && asked[1] == "interleaved" {
		transport = "TCP"
	}
	if asked == nil || strings.Contains(v.Camera.Refuses, transport) {
		a.Refuse(461, "Unsupported Transport")
		return
	}
	watches := func(other *Visit) bool { return other != v && other.hasSession.Load() }
	if v.Camera.OneViewer && slices.ContainsFunc(v.Camera.Visits(), watches) {
		a.Refuse(453, "Not Enough Bandwidth")
		return
	}
	first, _ := strconv.Atoi(asked[2])
	second, err := strconv.Atoi(asked[3])
	if err != nil {
		second = first + 1
	}
	agreed := fmt.Sprintf("RTP/AVP/TCP;unicast;interleaved=%d-%d", first, second)
	if transport == "UDP" {
		if err := v.openSockets(); err != nil {
			v.Camera.t.Error(err)
			return
		}
		const format = "RTP/AVP;unicast;client_port=%d-%d;server_port=%d-%d"
		agreed = fmt.Sprintf(format, first, second, portOf(v.Sockets[0]), portOf(v.Sockets[1]))
	}
	a.Set("Session", v.Session+";timeout=60")
	a.Set("Transport", agreed)
	if !strings.Contains(r.URL, OtherControl) {
		host := v.conn.RemoteAddr().(*net.TCPAddr).IP
		v.Transport, v.Channels = transport, [2]byte{byte(first), byte(second)}
		v.Peers = [2]*net.UDPAddr{{IP: host, Port: first}, {IP: host, Port: second}}
	}
}
