package rtsp

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"

	"github.com/streamd-io/streamd/ingest/failure"
)

var errOtherTransport = errors.New("it answers with another transport than was asked for")

// rewrite notes what an answer says, and leaves gortsplib one with no more in it than that needs.
func (s *session) rewrite(request *base.Request, answer message) (err error) {
	if location := answer.get("location"); answer.status/100 == 3 && location != "" {
		return failure.Redirect{Location: location}
	}
	plain := &base.Response{StatusCode: base.StatusOK, Header: base.Header{}}
	switch {
	case request.Method == base.Options && !s.inDoubt: // nothing depends on it, so it may be refused
		s.keepalive.prefersOptions = !strings.Contains(strings.Join(answer.header["public"], ","), "GET_PARAMETER")
	case answer.status/100 != 2:
		plain.StatusCode = base.StatusCode(answer.status)
		if plain.StatusCode == base.StatusKeyManagementFailure {
			plain.StatusMessage = "Key Management Failure" // by which gortsplib knows to make the keys itself
		}
	case request.Method == base.Describe:
		err = s.takeDescription(answer, plain)
	case request.Method == base.Setup && s.isSetUp:
		plain.Header["Transport"], s.onAgreed = request.Header["Transport"], true
	case request.Method == base.Setup:
		s.takeSession(answer, plain)
		err = s.takeTransport(request.Header["Transport"][0], answer, plain)
		s.isSetUp = err == nil
	case request.Method == base.Play:
		s.takeSession(answer, plain)
		s.playing, s.reader.amidVideo = true, true
	}
	if err == nil {
		s.unread, err = plain.Marshal()
	}
	return err
}

func (s *session) takeDescription(answer message, plain *base.Response) (err error) {
	description := parseSDP(string(answer.body))
	if s.video, err = description.findVideo(s.options.Track); err != nil {
		return err
	}
	asked := (*base.URL)(s.options.URL).CloneWithoutCredentials()
	s.video.controls = controlsOf(asked, answer.get("content-base"), description.get("control"), s.video.control)
	s.video.isEncrypted = s.video.isEncrypted && asked.Scheme == "rtsps"
	s.receiver = s.newReceiver(s.video)
	plain.Header["Content-Type"], plain.Body = base.HeaderValue{"application/sdp"}, s.video.plainSDP()
	return nil
}

// takeSession keeps to the first name that the session is given.
func (s *session) takeSession(answer message, plain *base.Response) {
	id, rest, _ := strings.Cut(answer.get("session"), ";")
	if fields := strings.Fields(id); s.id == "" && len(fields) > 0 {
		s.id = fields[0]
	}
	if seconds := leadingNumber(parameters(rest)["timeout"]); seconds > 0 {
		s.keepalive.timeout = time.Duration(seconds) * time.Second
	}
	plain.Header["Session"] = base.HeaderValue{s.id + ";timeout=1000000000"} // so that gortsplib sends no keepalives
}

// takeTransport takes whatever the camera leaves out to be as it was asked for.
func (s *session) takeTransport(asked string, answer message, plain *base.Response) error {
	if s.video.isEncrypted {
		plain.Header["Transport"], plain.Header["KeyMgmt"] = answer.header["transport"], answer.header["keymgmt"]
		asked = ""
	}
	first, _, _ := strings.Cut(answer.get("transport"), ",")
	agreed := parameters(first)
	_, isMulticast := agreed["multicast"]
	isTCP := strings.Contains(strings.ToUpper(first), "/TCP") || agreed["interleaved"] != ""
	isUDP := !isTCP && (agreed["server_port"] != "" || agreed["client_port"] != "")
	if isMulticast && !isTCP || isTCP && !s.overTCP || isUDP && s.overTCP {
		return errOtherTransport
	}
	if agreed["interleaved"] != "" {
		s.reader.channels = pairOf(agreed["interleaved"])
	}
	ports := pairOf(agreed["server_port"])
	s.server.port = ports[0]
	s.server.source, _ = netip.ParseAddr(agreed["source"])
	if asked == "" {
		return nil
	}
	if !s.overTCP && ports[0] > 0 && max(ports[0], ports[1]) <= 0xffff {
		asked += fmt.Sprintf(";server_port=%d-%d", ports[0], ports[1])
	}
	plain.Header["Transport"] = base.HeaderValue{asked}
	return nil
}

// pairOf reads the ports or channels of RTP and RTCP, of which the second may be left out.
func pairOf(text string) [2]int {
	first, second, hasSecond := strings.Cut(text, "-")
	if !hasSecond {
		return [2]int{leadingNumber(first), leadingNumber(first) + 1}
	}
	return [2]int{leadingNumber(first), leadingNumber(second)}
}
