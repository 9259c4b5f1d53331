package gateway

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/ingest/failure"
)

const answerBufferBytes = 64 << 10

// passAnswers ends FFmpeg's side as the server ends its own, since a reset tells of a cut where no length does.
func (r *relay) passAnswers() {
	from := bufio.NewReaderSize(*r.upstream.Load(), answerBufferBytes)
	var err error
	for err == nil {
		if _, err = from.Peek(1); err != nil {
			break
		}
		if e := r.asked.Swap(nil); e != nil {
			err = r.passHead(e, from)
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

// passHead keeps an answer's cookies, and deals with a challenge itself.
func (r *relay) passHead(e *exchange, from *bufio.Reader) error {
	s := r.session
	a, readErr := readAnswer(from)
	for _, cookie := range valuesOf(a.headers, "Set-Cookie") {
		s.cookies.set(r.server, cookie)
	}
	a.omit("Set-Cookie")
	switch wantsLogin := a.status == http.StatusUnauthorized || a.status == http.StatusForbidden; {
	case a.status == http.StatusUnauthorized && e.login != nil:
		return r.logIn(e, a, from)
	case wantsLogin && s.hasLogin && !s.home.SharesLoginWith(r.server):
		r.report(failure.ErrLoginElsewhere)
	case e.authorized && !wantsLogin: // a segment that is missing says nothing against the password
		e.login.Succeeded(a.get("Authentication-Info"))
	}
	if err := s.followRedirect(a, r.server.Address()+e.path); err != nil {
		s.halt.Store(&err)
		return err
	}
	s.lastAnswer.Store(a)
	if _, err := io.WriteString(r.ffmpeg, strings.Join(a.lines, "")); err != nil || readErr != nil {
		return cmp.Or(err, readErr)
	}
	return hastenReloading(a, from)
}

// logIn asks again, on a new connection, where the end of the refusal's body need not be found.
func (r *relay) logIn(e *exchange, refusal *answer, from *bufio.Reader) error {
	s := r.session
	if err := e.login.Challenged(valuesOf(refusal.headers, "WWW-Authenticate"), e.authorized); err != nil {
		s.halt.Store(&err)
		return err
	}
	_ = (*r.upstream.Load()).Close() // first, since small boards serve one connection at a time
	upstream, err := r.dialer.dial(r.ctx, r.server)
	if err != nil {
		r.report(cmp.Or(failure.OfNetwork(err), err))
		return err
	}
	r.use(upstream)
	from.Reset(upstream)
	r.address(e.request) // with the cookies that came with the challenge
	return r.send(e)
}

// hasUnsent is false once the socket is closed.
func (r *relay) hasUnsent() bool {
	var unsent int
	if raw, err := r.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(socket uintptr) { unsent, _ = unix.IoctlGetInt(int(socket), unix.SIOCOUTQNSD) })
	}
	return unsent > 0
}
