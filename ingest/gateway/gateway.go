// Package gateway is a proxy on loopback that makes FFmpeg's HTTP and TLS connections for it, since FFmpeg itself
// leaves some certificates unchecked, and sends a login wherever a redirect or a playlist leads. FFmpeg's own TLS ends
// here. It answers HTTP's challenges for a login, and FFmpeg still deals with ranges, chunks and sloppy servers.
// It is not for other programs.
package gateway

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/trust"
)

const (
	// requestTimeout ends a stranger's idle connection.
	requestTimeout = 30 * time.Second
	retryInterval  = 20 * time.Millisecond
	challenge      = "HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"streamd\"\r\n" +
		"Content-Length: 0\r\n\r\n"
)

// gateway serves the whole process, from the first source that needs it on.
type gateway struct {
	listener *net.TCPListener
	tls      *tls.Config
	// unnamed is for the connections that FFmpeg makes with none of a source's options. It has no login to give.
	unnamed *Session

	mutex     sync.Mutex
	sessions  map[string]*Session   // by their Proxy-Authorization, which keeps the host's other users out
	claims    map[string][]*Session // by address: those that the unnamed connections to it are for
	accepting bool                  // as it is while a source has a session
}

var (
	starting sync.Mutex
	running  *gateway
)

func start() (*gateway, error) {
	starting.Lock()
	defer starting.Unlock()
	if running != nil {
		return running, nil
	}
	config, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("cannot open the port on loopback that FFmpeg connects through: %w", errors.Unwrap(err))
	}
	g := &gateway{listener: listener, tls: config, sessions: map[string]*Session{}, claims: map[string][]*Session{}}
	g.unnamed = g.newSession(context.Background(), nil, false, nil)
	av.SetDefaultProxy(g.unnamed.proxyURL())
	running = g
	return g, nil
}

// selfSigned is for FFmpeg alone, which checks nothing of it.
func selfSigned() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now()}
	template.Subject.CommonName = "streamd"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	pair := tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}
	return &tls.Config{Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true}, err
}

func (g *gateway) add(s *Session) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.sessions[basic(s.secret)] = s
	_ = g.listener.SetDeadline(time.Time{})
	if !g.accepting {
		g.accepting = true
		go g.accept()
	}
}

func (g *gateway) remove(s *Session) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.sessions, basic(s.secret))
	if len(g.sessions) == 0 {
		_ = g.listener.SetDeadline(time.Now())
	}
}

func (g *gateway) accept() {
	for {
		conn, err := g.listener.AcceptTCP()
		switch {
		case err == nil:
			go g.serve(conn)
		case g.stopIfIdle():
			return
		default: // the process is out of descriptors for now
			time.Sleep(retryInterval)
		}
	}
}

func (g *gateway) stopIfIdle() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.accepting = len(g.sessions) > 0
	return !g.accepting
}

func (g *gateway) serve(conn *net.TCPConn) {
	defer func() { _ = conn.Close() }()
	from := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	first, err := readRequest(from)
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	server, err := first.server()
	if err != nil {
		return
	}
	sessions := g.find(first.get("Proxy-Authorization"), server)
	if sessions == nil {
		_, _ = io.WriteString(conn, challenge)
		return
	}
	for _, session := range sessions {
		session.used.Store(true)
	}
	r := &relay{session: sessions[0], affected: sessions, server: server, socket: conn, ffmpeg: conn, fromFFmpeg: from}
	r.run(first)
}

// find returns the sessions that a connection may be for. They all trust alike.
func (g *gateway) find(authorization string, server trust.Server) []*Session {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	switch session, claims := g.sessions[authorization], g.claims[server.Address()]; {
	case session != nil:
		return []*Session{session}
	case authorization != basic(g.unnamed.secret):
		return nil
	case len(claims) > 0:
		return slices.Clone(claims)
	default:
		return []*Session{g.unnamed}
	}
}

// tryClaim fails while a session that would connect in another way has the address.
func (g *gateway) tryClaim(s *Session) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	claims := g.claims[s.home.Address()]
	if len(claims) > 0 && (claims[0].dialer != s.dialer || claims[0].home != s.home) {
		return false
	}
	g.claims[s.home.Address()] = append(claims, s)
	return true
}

func (g *gateway) release(s *Session) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	address := s.home.Address()
	g.claims[address] = slices.DeleteFunc(g.claims[address], func(other *Session) bool { return other == s })
	if len(g.claims[address]) == 0 {
		delete(g.claims, address)
	}
}
