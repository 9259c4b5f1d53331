package testmedia

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// LinkState is how a camera treats new connections.
type LinkState int

// The states of a link.
const (
	Up     LinkState = iota
	Down             // it resets them
	Frozen           // it leaves them unanswered until it thaws
)

// Link is a camera's network port, which stays its own through an outage.
type Link struct {
	net.Listener
	changed *sync.Cond
	state   LinkState
	conns   map[*linkConn]bool
}

func newLink(t testing.TB) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return &Link{Listener: listener, changed: sync.NewCond(&sync.Mutex{}), conns: map[*linkConn]bool{}}
}

// Set changes the state. Going down also cuts every connection.
func (l *Link) Set(state LinkState) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.state = state
	l.changed.Broadcast()
	for conn := range l.conns {
		if state == Down {
			conn.reset()
		}
	}
}

// Disconnect cuts every connection, and takes new ones.
func (l *Link) Disconnect() {
	l.Set(Down)
	l.Set(Up)
}

// Accept returns the next connection that the state lets through.
func (l *Link) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn := (&linkConn{accepted, l}); l.admit(conn) {
			return conn, nil
		}
	}
}

func (l *Link) admit(conn *linkConn) bool {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for l.state == Frozen {
		l.changed.Wait()
	}
	if l.state == Down {
		conn.reset()
		return false
	}
	l.conns[conn] = true
	return true
}

// Close thaws the link, so that its server can end.
func (l *Link) Close() error {
	l.Set(Down)
	return l.Listener.Close()
}

type linkConn struct {
	net.Conn
	link *Link
}

func (c *linkConn) reset() {
	_ = c.Conn.(*net.TCPConn).SetLinger(0)
	_ = c.Conn.Close()
}

func (c *linkConn) Close() error {
	c.link.changed.L.Lock()
	defer c.link.changed.L.Unlock()
	delete(c.link.conns, c)
	return c.Conn.Close()
}

// Certificate is for 127.0.0.1, and is its own authority.
type Certificate struct {
	File, KeyFile string
	config        *tls.Config
}

// NewCertificate writes one, with any changes made to it.
func NewCertificate(t testing.TB, changes ...func(*x509.Certificate)) *Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(365 * 24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = rand.Text()
	for _, change := range changes {
		change(template)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	folder := t.TempDir()
	c := &Certificate{filepath.Join(folder, "cert.pem"), filepath.Join(folder, "key.pem"),
		&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}}
	check(t, os.WriteFile(c.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return c
}
