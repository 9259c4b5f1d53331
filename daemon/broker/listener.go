package broker

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/connpool"
	"github.com/streamd-io/streamd/internal/secret"
)

// loginLimit is how long a client has for its TLS handshake, and again for its CONNECT.
const loginLimit = 5 * time.Second

// roomLimit is how long a connection waits before a server that is full may refuse it.
const roomLimit = time.Second

// listener decides who gets to the embedded server. A connection that has not logged in yet gives way to newer ones.
type listener struct {
	*net.TCPListener
	cfg     config.NATS
	secure  *tls.Config
	users   *access.Users // nil if the config says who may connect
	pending *connpool.Pool
	isFull  func() bool
	checked chan net.Conn
	failed  chan error
	open    context.Context
	close   context.CancelFunc
}

// newListener sets the options that go with it.
func newListener(socket *net.TCPListener, cfg config.NATS, group int, options *server.Options) *listener {
	mostPending := connpool.Share(16, 1024)
	l := &listener{
		TCPListener: socket, cfg: cfg, secure: options.TLSConfig,
		pending: connpool.New("NATS, not logged in", mostPending), checked: make(chan net.Conn), failed: make(chan error),
	}
	l.open, l.close = context.WithCancel(context.Background())
	if cfg.Username == "" && cfg.Token == "" && !cfg.AllowAnonymous {
		l.users = access.New("nats", group)
	}
	address := socket.Addr().(*net.TCPAddr)
	options.Host, options.Port = address.IP.String(), address.Port
	options.CustomClientAuthentication = l
	options.AuthTimeout, options.TLSTimeout = loginLimit.Seconds(), loginLimit.Seconds()
	options.MaxConn = mostClients()
	return l
}

func mostClients() int { return connpool.Share(2, server.DEFAULT_MAX_CONNECTIONS) }

// attach has a server that has not started yet accept from l. The server keeps a listener that it finds in this field,
// but has no option to set it, and relaying through InProcessConn would copy every tensor once more. Should a later
// version ignore the field, it finds the port taken and does not start.
func (l *listener) attach(embedded *server.Server) {
	field := reflect.ValueOf(embedded).Elem().FieldByName("listener")
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(l))
	l.isFull = func() bool { return embedded.NumClients() >= mostClients() }
	go l.acceptAll()
}

func (l *listener) acceptAll() {
	for l.open.Err() == nil {
		conn, err := l.AcceptTCP()
		if err != nil {
			select {
			case l.failed <- err: // the server logs it, and pauses before it takes another
			case <-l.open.Done():
			}
			continue
		}
		l.pending.Add(conn)
		go l.admit(conn)
	}
}

func (l *listener) admit(conn *net.TCPConn) {
	if l.users != nil {
		ctx, cancel := context.WithTimeout(l.open, loginLimit)
		defer cancel()
		if err := l.users.Check(ctx, conn); err != nil {
			l.refuse(conn, err)
			l.pending.Remove(conn.RemoteAddr())
			return
		}
	}
	// For a moment after a flood, the server still counts the connections that have been closed to make room.
	for end := time.Now().Add(roomLimit); l.isFull() && time.Now().Before(end); {
		time.Sleep(roomLimit / 100)
	}
	select {
	case l.checked <- conn:
	case <-l.open.Done():
		_ = conn.Close()
	}
}

// refuse speaks just enough NATS for a client to show the cause. The server's own refusal has none.
func (l *listener) refuse(conn net.Conn, cause error) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(loginLimit))
	const info = `INFO {"server_id":"streamd","version":%q,"proto":1,"headers":true,"max_payload":%d,` +
		`"auth_required":true,"tls_required":%t}` + "\r\n"
	fmt.Fprintf(conn, info, server.VERSION, embeddedMaxPayload, l.secure != nil)
	if l.secure != nil {
		conn = tls.Server(conn, l.secure)
	}
	said := bufio.NewReader(io.LimitReader(conn, 64<<10))
	if connect, _ := said.ReadSlice('\n'); len(connect) > 0 { // one who only tries the port is no client
		l.users.Log(cause)
	}
	fmt.Fprintf(conn, "-ERR 'Authorization Violation: %s'\r\n", strings.ReplaceAll(cause.Error(), "'", ""))
	_, _ = io.Copy(io.Discard, said) // closing with input unread would reset the connection, and lose the error
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.checked:
		return conn, nil
	case err := <-l.failed:
		return nil, err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return l.TCPListener.Close()
}

// Check is called by the server with each CONNECT.
func (l *listener) Check(client server.ClientAuthentication) bool {
	given := client.GetOpts()
	switch {
	case l.cfg.Token != "" && !secret.Matches(given.Token, l.cfg.Token):
		return false
	case l.cfg.Username != "" && (given.Username != l.cfg.Username || !secret.Matches(given.Password, l.cfg.Password)):
		return false
	}
	l.pending.Remove(client.RemoteAddress())
	return true
}
