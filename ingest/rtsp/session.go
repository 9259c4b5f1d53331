package rtsp

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"

	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/login"
)

// session is the connection that gortsplib is given. gortsplib is strict, so it reads answers that are written here
// from the camera's. The session also logs in, keeps itself alive, and takes the packets that are not encrypted.
type session struct {
	net.Conn
	client  *Client
	options demux.Options
	login   *login.Login
	overTCP bool
	// newReceiver is called once the camera has described its video.
	newReceiver func(*video) *receiver

	trackURL *base.URL // of the SETUP under way

	// These are written by Read alone. Others may read them once gortsplib has had the answer that sets them.
	reader   messageReader
	unread   []byte // by gortsplib
	echoed   int    // the CSeq of the last answer, if it was right
	video    *video
	receiver *receiver
	id       string
	server   udpServer
	isSetUp  bool // the video is, so any further SETUP is for another track
	playing  bool
	onAgreed bool  // video has come on the agreed channel
	fed      int64 // the second in which gortsplib was last shown that packets come

	mutex     sync.Mutex
	pending   *base.Request // that has no answer yet
	sequence  int
	inDoubt   bool // a login has been sent, and not been accepted
	keepalive keepalive
}

func (s *session) attach(conn net.Conn) net.Conn {
	s.Conn = conn
	s.reader = messageReader{Reader: bufio.NewReaderSize(conn, readBytes), channels: [2]int{0, 1}}
	return s
}

// prepare numbers and signs a request that is about to be sent. The caller holds the mutex.
func (s *session) prepare(request *base.Request) {
	// From 2, so that a camera which says 1 to everything is never taken to repeat its first answer.
	s.sequence = max(s.sequence+1, 2)
	request.Header["CSeq"] = base.HeaderValue{strconv.Itoa(s.sequence)}
	delete(request.Header, "Authorization")
	uri := request.URL.CloneWithoutCredentials().String()
	if value := s.login.Authorization(string(request.Method), uri); value != "" {
		request.Header["Authorization"] = base.HeaderValue{value}
		s.inDoubt = !s.login.Accepted()
	}
	s.pending = request
}

// send is for the requests that gortsplib knows nothing of. The caller holds the mutex.
func (s *session) send(request base.Request) error {
	header := base.Header{}
	maps.Copy(header, request.Header)
	request.Header = header
	s.prepare(&request)
	return s.write(request.String())
}

func (s *session) write(text string) error {
	_ = s.SetWriteDeadline(time.Now().Add(s.client.timeout))
	_, err := s.Write([]byte(text))
	return err
}

// isInDoubt reports whether the last failure may be the camera's way of refusing the password.
func (s *session) isInDoubt() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.inDoubt
}

// Read deals with the camera's messages until there is something for gortsplib.
func (s *session) Read(buffer []byte) (int, error) {
	for len(s.unread) == 0 {
		m, err := s.reader.next()
		switch {
		case err != nil:
		case m.header == nil:
			s.takePacket(m)
		case m.method != "":
			err = s.answerCamera(m)
		default:
			err = s.takeAnswer(m)
		}
		if errors.Is(failure.OfSystem(err), failure.ErrDisconnected) && s.isInDoubt() {
			s.client.accepted.Store(false)
			return 0, ErrHungUpOnLogin
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// answerCamera agrees to the requests with which a camera sees whether we are there.
func (s *session) answerCamera(request message) error {
	status := "501 Not Implemented"
	if request.method == "OPTIONS" || strings.HasSuffix(request.method, "_PARAMETER") {
		status = "200 OK"
	}
	answer := fmt.Sprintf("RTSP/1.0 %s\r\nCSeq: %d\r\n", status, leadingNumber(request.get("cseq")))
	if s.id != "" {
		answer += "Session: " + s.id + "\r\n"
	}
	return s.write(answer + "\r\n")
}

// takeAnswer takes any answer for that to the last request, since cameras number theirs wrongly.
func (s *session) takeAnswer(answer message) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	request, number := s.pending, leadingNumber(answer.get("cseq"))
	if request == nil || answer.status < 200 || number != 0 && number == s.echoed {
		return nil
	}
	s.pending, s.echoed = nil, 0
	if number == s.sequence {
		s.echoed = number
	}
	authorized := request.Header["Authorization"] != nil
	if answer.status == 401 {
		return s.answerChallenge(request, answer, authorized)
	}
	isPastLogin := answer.status < 300 || slices.Contains([]int{405, 455, 461, 501}, answer.status) ||
		answer.status == 404 && request.Method == base.Setup
	if authorized && (isPastLogin || s.login.Accepted()) {
		s.login.Succeeded(answer.get("authentication-info"))
		s.inDoubt = false
		s.client.accepted.Store(true)
		s.client.retried.Store(nil)
	}
	if s.playing {
		return s.takeKeepaliveAnswer(request, answer)
	}
	return s.rewrite(request, answer)
}

func (s *session) answerChallenge(request *base.Request, answer message, authorized bool) error {
	err := s.login.Challenged(answer.header["www-authenticate"], authorized)
	if err == nil {
		return s.send(*request)
	}
	s.client.accepted.Store(false)
	if s.playing { // the video may well go on
		s.options.Log.Print("RTSP", "a keepalive's login is refused")
		return nil
	}
	return err
}

// takePacket takes one that came on the connection.
func (s *session) takePacket(m message) {
	if !s.overTCP || s.receiver == nil {
		return
	}
	if s.video.isEncrypted {
		if s.playing || s.awaits(base.Play) { // gortsplib gives up at an earlier one
			s.unread, _ = base.InterleavedFrame{Channel: m.channel, Payload: m.body}.Marshal()
		}
		return
	}
	switch {
	case isRTCP(m.body): // its SSRC says whose it is
		s.receiver.takeRTCP(m.body)
	case m.channel == s.reader.channels[0]:
		s.onAgreed = s.onAgreed || s.video.isTypeOf(m.body)
		s.receiver.takeRTP(m.body)
	case !s.onAgreed && s.video.isTypeOf(m.body): // some cameras keep to channels of their own
		s.receiver.takeRTP(m.body)
	}
	if second := time.Now().Unix(); s.playing && second != s.fed {
		s.unread, s.fed = []byte{'$', 0xff, 0, 0}, second // or gortsplib would time out
	}
}

func (s *session) awaits(method base.Method) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.pending != nil && s.pending.Method == method
}
