package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/trust"
)

const answerBufferBytes = 64 << 10

var errBodyElsewhere = failure.New(failure.Refused,
	"it redirects to another server, which gets no data that was meant for this one; name that server as the source")

// relay joins one connection of FFmpeg's to its server.
type relay struct {
	session  *Session
	affected []*Session // by a failure: the session, and any others that the connection may be for
	server   trust.Server
	socket   *net.TCPConn
	ffmpeg   interface { // the socket, or TLS over it
		io.Writer
		CloseWrite() error
	}
	fromFFmpeg *bufio.Reader
	upstream   net.Conn
	// asked is set from a request until its answer begins. FFmpeg reads each answer before it asks again, so the end of
	// a body need not be known here.
	asked atomic.Bool
}

// run returns once FFmpeg has closed its side, or the connection has failed.
func (r *relay) run(first *request) {
	s := r.session
	dialer := s.dialer
	isOwnProtocol := !strings.HasPrefix(s.scheme, "http") && r.server.Address() == s.home.Address()
	if !isOwnProtocol && !s.home.SharesLoginWith(r.server) {
		dialer.trust = dialer.trust.ForOthers()
	}
	var err error
	if r.upstream, err = r.dial(dialer); err != nil {
		r.report(cmp.Or(failure.OfNetwork(err), err))
		r.reset()
		return
	}
	defer func() { _ = r.upstream.Close() }()
	if first.isTunnel() {
		if _, err := io.WriteString(r.socket, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
			return
		}
		secured := tls.Server(r.socket, s.gateway.tls)
		if secured.Handshake() != nil {
			return
		}
		r.ffmpeg, r.fromFFmpeg, first = secured, bufio.NewReader(secured), nil
	}
	go r.passAnswers()
	if first == nil && isOwnProtocol {
		_, _ = io.Copy(r.upstream, r.fromFFmpeg)
		return
	}
	r.passRequests(first)
}

// report must come before FFmpeg can notice the failure.
func (r *relay) report(cause error) {
	for _, session := range r.affected {
		session.failure.Store(&cause)
	}
}

func (r *relay) reset() { _, _ = r.socket.SetLinger(0), r.socket.Close() }

// dial gives up when FFmpeg does. FFmpeg says nothing meanwhile, unless it is a request's body.
func (r *relay) dial(d dialer) (net.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if _, err := r.fromFFmpeg.Peek(1); err != nil {
			cancel()
		}
	}()
	conn, err := d.dial(ctx, r.server)
	if err != nil && ctx.Err() != nil {
		err = failure.ErrNoAnswer
	}
	_ = r.socket.SetReadDeadline(time.Unix(1, 0))
	<-watched
	_ = r.socket.SetReadDeadline(time.Time{})
	return conn, err
}

// passRequests starts with one that has been read already, if that is not nil.
func (r *relay) passRequests(next *request) {
	for ; ; next = nil {
		if next == nil {
			if next, _ = readRequest(r.fromFFmpeg); next == nil {
				return
			}
		}
		if server, _ := next.server(); !r.server.TLS && server != r.server {
			return // FFmpeg then asks again on a new connection
		}
		bodyBytes, _ := strconv.ParseInt(next.get("Content-Length"), 10, 64)
		if bodyBytes > 0 && !r.session.home.SharesLoginWith(r.server) {
			r.report(errBodyElsewhere)
			return
		}
		body := io.LimitReader(r.fromFFmpeg, bodyBytes)
		if next.get("Content-Type") == "application/x-rtsp-tunnelled" && bodyBytes > 0 { // its length is made up
			body = r.fromFFmpeg
		}
		if r.passRequest(next, body) != nil {
			return
		}
	}
}

func (r *relay) passRequest(head *request, body io.Reader) error {
	r.session.addLogin(head, r.server)
	if proxy := r.session.dialer.proxyFor(r.server); proxy != nil && !r.server.TLS {
		addProxyLogin(head, proxy)
	} else {
		head.target = head.path()
	}
	r.asked.Store(true)
	if err := head.write(r.upstream); err != nil {
		return err
	}
	_, err := io.Copy(r.upstream, body)
	return err
}

// passAnswers ends FFmpeg's side as the server ends its own, since a reset tells of a cut where no length does.
func (r *relay) passAnswers() {
	from := bufio.NewReaderSize(r.upstream, answerBufferBytes)
	var err error
	for err == nil {
		if _, err = from.Peek(1); err != nil {
			break
		}
		if r.asked.Swap(false) {
			err = r.passHead(from)
			continue
		}
		arrived, _ := from.Peek(from.Buffered())
		_, err = r.ffmpeg.Write(arrived)
		_, _ = from.Discard(len(arrived))
	}
	if refusal, is := errors.AsType[*net.OpError](err); is && refusal.Op == "remote error" {
		r.report(failure.OfNetwork(err)) // TLS 1.3 refuses our certificate only after the handshake
	}
	for r.hasUnsent() { // which a reset would throw away, and for which closing TLS would not wait
		time.Sleep(retryInterval)
	}
	if errors.Is(err, io.EOF) {
		_, _ = r.ffmpeg.CloseWrite(), r.socket.CloseWrite()
	} else {
		r.reset()
	}
}

// passHead keeps an answer's cookies, and passes the other lines on whatever their form.
func (r *relay) passHead(from *bufio.Reader) error {
	for isFirst := true; ; isFirst = false {
		line, err := from.ReadSlice('\n')
		name, value, _ := bytes.Cut(line, []byte(":"))
		if isFirst {
			r.noteStatus(string(line))
		}
		if err == nil && bytes.EqualFold(name, []byte("Set-Cookie")) {
			r.session.cookies.set(r.server, string(value))
			continue
		}
		if _, err := r.ffmpeg.Write(line); err != nil {
			return err
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil
		}
		if err != nil || len(bytes.TrimRight(line, "\r\n")) == 0 {
			return err
		}
	}
}

func (r *relay) noteStatus(line string) {
	fields := strings.Fields(line)
	wantsLogin := len(fields) > 1 && (fields[1] == "401" || fields[1] == "403")
	if s := r.session; wantsLogin && s.hasLogin && !s.home.SharesLoginWith(r.server) {
		r.report(failure.ErrLoginElsewhere)
	}
}

// hasUnsent is false once the socket is closed.
func (r *relay) hasUnsent() bool {
	var unsent int
	if raw, err := r.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(socket uintptr) { unsent, _ = unix.IoctlGetInt(int(socket), unix.SIOCOUTQNSD) })
	}
	return unsent > 0
}
