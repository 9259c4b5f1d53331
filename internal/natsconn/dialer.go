package natsconn

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const maxGreeting = 1 << 20

// route is how the servers are reached.
type route struct {
	settings  nats.Options // those left to nats.go
	network   nats.CustomDialer
	inProcess nats.InProcessConnProvider
	hosts     []string // that were given, and not learnt from a server
	webSocket bool

	wantsTLS, tlsFirst bool
	tls                *tls.Config
	certificate        nats.TLSCertHandler
	authorities        nats.RootCAsHandler
}

// dialer makes the sockets of one connection.
type dialer struct {
	*route
	refusals *refusals
	sockets  atomic.Uint64 // how many it has made
	isSecure atomic.Bool   // the last of them
	lastName atomic.Pointer[string]
}

// takeOver moves dialling and TLS from the settings to a dialer.
func takeOver(o *nats.Options) (*dialer, error) {
	r := &route{network: o.CustomDialer, inProcess: o.InProcessServer}
	if r.network == nil {
		r.network = cmp.Or(o.Dialer, &net.Dialer{Timeout: o.Timeout})
	}
	r.tls, r.certificate, r.authorities = cmp.Or(o.TLSConfig, &tls.Config{}), o.TLSCertCB, o.RootCAsCB
	r.tlsFirst = o.TLSHandshakeFirst
	r.wantsTLS = o.Secure || r.tlsFirst || o.TLSConfig != nil || o.TLSCertCB != nil || o.RootCAsCB != nil
	if o.Url != "" {
		o.Url, o.Servers = "", append(o.Servers, o.Url)
	}
	for i, server := range o.Servers {
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		address, err := url.Parse(server)
		if err != nil {
			return nil, errors.New("the server's URL is malformed") // which may hold a password
		}
		switch address.Scheme {
		case "tls":
			address.Scheme, r.wantsTLS = "nats", true
		case "wss":
			address.Scheme, r.wantsTLS = "ws", true
			address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
		}
		r.webSocket = address.Scheme == "ws"
		r.hosts = append(r.hosts, address.Hostname())
		o.Servers[i] = address.String()
	}
	d := &dialer{route: r, refusals: newRefusals()}
	o.CustomDialer, o.InProcessServer = d, nil
	o.Secure, o.TLSHandshakeFirst, o.TLSConfig, o.TLSCertCB, o.RootCAsCB = false, false, nil, nil, nil
	o.SkipHostLookup = true // a certificate is checked against the name
	o.Compression = false
	r.settings = *o
	return d, nil
}

func (d *dialer) clone() *dialer {
	other := &dialer{route: d.route, refusals: newRefusals()}
	other.lastName.Store(d.lastName.Load())
	return other
}

// SkipTLSHandshake tells nats.go that the socket has TLS already. If it has none and needs it, nats.go adds its own.
func (d *dialer) SkipTLSHandshake() bool { return d.isSecure.Load() }

func (d *dialer) Dial(network, address string) (conn net.Conn, err error) {
	if d.inProcess != nil {
		conn, err = d.inProcess.InProcessConn()
	} else {
		conn, err = d.network.Dial(network, address)
	}
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, reader: conn, writer: conn, scanner: scanner{onRefusal: d.refusals.note}}
	if d.webSocket {
		s.frames = &frames{}
	}
	host, _, _ := net.SplitHostPort(address)
	_ = conn.SetDeadline(time.Now().Add(d.settings.Timeout))
	if err := d.open(s, host); err != nil {
		_ = conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	d.refusals.forgetSubscriptions()
	d.isSecure.Store(s.writer != io.Writer(conn))
	d.sockets.Add(1)
	return s, nil
}

// open starts TLS if either side wants it. A server greets in the clear first, unless it is told otherwise.
func (d *dialer) open(s *socket, host string) error {
	if d.wantsTLS && (d.webSocket || d.tlsFirst) {
		return d.secure(s, host)
	}
	if d.webSocket {
		return nil
	}
	plain := bufio.NewReader(io.LimitReader(s.Conn, maxGreeting))
	greeting, err := plain.ReadBytes('\n')
	if err != nil {
		return err
	}
	var info map[string]json.RawMessage
	text, isInfo := bytes.CutPrefix(greeting, []byte("INFO "))
	if !isInfo || json.Unmarshal(text, &info) != nil {
		return nats.ErrNoInfoReceived
	}
	isRequired := string(info["tls_required"]) == "true"
	if !isRequired && !d.wantsTLS {
		rest, _ := plain.Peek(plain.Buffered())
		s.unread = slices.Concat(greeting, rest)
		return nil
	}
	if !isRequired && string(info["tls_available"]) != "true" {
		return fmt.Errorf("%w: TLS is asked for, and the server does not offer it", nats.ErrSecureConnWanted)
	}
	// Anyone could have written what came in the clear, so it must not name more servers to log in to.
	maps.DeleteFunc(info, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, "connect_urls") })
	text, _ = json.Marshal(info)
	s.unread = fmt.Appendf(nil, "INFO %s\r\n", text)
	return d.secure(s, host)
}

func (d *dialer) secure(s *socket, host string) (err error) {
	config := d.tls.Clone()
	config.ServerName = cmp.Or(config.ServerName, d.nameOf(host))
	if d.authorities != nil {
		if config.RootCAs, err = d.authorities(); err != nil {
			return err
		}
	}
	if d.certificate != nil {
		own, err := d.certificate()
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{own}
	}
	secured := tls.Client(s.Conn, config)
	if err := secured.Handshake(); err != nil {
		return fmt.Errorf("%w: %w", nats.ErrTLS, err)
	}
	if net.ParseIP(host) == nil {
		d.lastName.Store(&host)
	}
	s.reader, s.writer = secured, secured
	return nil
}

// nameOf returns the name that a host's certificate must have. A server tells of the others in its cluster by their
// addresses, and they go by its name.
func (d *dialer) nameOf(host string) string {
	if name := d.lastName.Load(); name != nil && net.ParseIP(host) != nil && !slices.Contains(d.hosts, host) {
		return *name
	}
	return host
}
