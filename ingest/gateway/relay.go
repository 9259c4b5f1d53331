package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/trust"
)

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
	dialer     dialer
	ctx        context.Context // ends with FFmpeg's side
	upstream   atomic.Pointer[net.Conn]
	// asked is set from a request until its answer begins. FFmpeg reads each answer before it asks again, so the end of
	// a body need not be known here.
	asked atomic.Pointer[exchange]
}

// run returns once FFmpeg has closed its side, or the connection has failed.
func (r *relay) run(first *request) {
	s := r.session
	if s.isHalted() {
		r.reset()
		return
	}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	r.dialer = s.dialer
	isOwnProtocol := !strings.HasPrefix(s.scheme, "http") && r.server.Address() == s.home.Address()
	if !isOwnProtocol && !s.home.SharesLoginWith(r.server) {
		r.dialer.trust = s.dialer.trust.ForOthers()
	}
	upstream, err := r.dial()
	if err != nil {
		r.report(cmp.Or(failure.OfNetwork(err), err))
		r.reset()
		return
	}
	r.use(upstream)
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
		_, _ = io.Copy(upstream, r.fromFFmpeg)
		return
	}
	r.passRequests(first)
}

// use makes a connection the one to the server, until FFmpeg closes its own.
func (r *relay) use(upstream net.Conn) {
	context.AfterFunc(r.ctx, func() { _ = upstream.Close() })
	if old := r.upstream.Swap(&upstream); old != nil {
		_ = (*old).Close()
	}
}

// report must come before FFmpeg can notice the failure.
func (r *relay) report(cause error) {
	for _, session := range r.affected {
		session.failure.Store(&cause)
		session.redirects.end()
	}
}

func (r *relay) reset() { _, _ = r.socket.SetLinger(0), r.socket.Close() }

// dial gives up when FFmpeg does. FFmpeg says nothing meanwhile, unless it is a request's body.
func (r *relay) dial() (net.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if _, err := r.fromFFmpeg.Peek(1); err != nil {
			cancel()
		}
	}()
	conn, err := r.dialer.dial(ctx, r.server)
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
		if r.session.isHalted() || r.passRequest(next) != nil {
			return
		}
	}
}

func (r *relay) passRequest(head *request) (err error) {
	bodyBytes, _ := strconv.ParseInt(head.get("Content-Length"), 10, 64)
	if bodyBytes > 0 && !r.session.home.SharesLoginWith(r.server) {
		r.report(errBodyElsewhere)
		return errBodyElsewhere
	}
	r.address(head)
	e := &exchange{request: head, path: head.path()}
	if head.get("Authorization") == "" {
		e.login = r.session.loginFor(r.server)
	}
	isEndless := head.get("Content-Type") == "application/x-rtsp-tunnelled" && bodyBytes > 0 // its length is made up
	if !isEndless {
		if e.body, err = io.ReadAll(io.LimitReader(r.fromFFmpeg, bodyBytes)); err != nil {
			return err
		}
	}
	if err = r.send(e); err == nil && isEndless {
		_, err = io.Copy(*r.upstream.Load(), r.fromFFmpeg)
	}
	return err
}

// address makes a request to the gateway one to the server, or to the user's proxy.
func (r *relay) address(head *request) {
	r.session.addLogin(head, r.server)
	if proxy := r.dialer.proxyFor(r.server); proxy != nil && !r.server.TLS {
		addProxyLogin(head, proxy)
	} else {
		head.target = head.path()
	}
}

func (r *relay) send(e *exchange) error {
	var message bytes.Buffer
	_ = e.authorize().write(&message)
	message.Write(e.body)
	upstream := *r.upstream.Load()
	r.asked.Store(e)
	_, err := message.WriteTo(upstream)
	return err
}
