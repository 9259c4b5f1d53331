package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/trust"
)

// dialTimeout is FFmpeg's own.
const dialTimeout = 5 * time.Second

// dialer is how a source reaches servers.
type dialer struct {
	trust        trust.Settings
	proxy        string // the user's
	localAddress string
}

// proxyFor reads http_proxy and no_proxy as FFmpeg does. It returns nil for a direct connection.
func (d dialer) proxyFor(server trust.Server) *url.URL {
	for _, pattern := range strings.Fields(strings.ReplaceAll(os.Getenv("no_proxy"), ",", " ")) {
		if pattern == "*" || isWithin(server.Host, strings.ToLower(strings.TrimLeft(pattern, "*."))) {
			return nil
		}
	}
	proxy, err := url.Parse(d.proxy)
	if err != nil || proxy.Scheme != "http" {
		return nil
	}
	return proxy
}

// dial returns a connection to a server whose certificate has been checked, or without TLS one to its proxy.
func (d dialer) dial(ctx context.Context, server trust.Server) (net.Conn, error) {
	proxy, address := d.proxyFor(server), server.Address()
	if proxy != nil {
		address = trust.ServerOf(proxy).Address()
	}
	tcp := net.Dialer{Timeout: dialTimeout}
	if ip := net.ParseIP(d.localAddress); ip != nil {
		tcp.LocalAddr = &net.TCPAddr{IP: ip}
	}
	conn, err := tcp.DialContext(ctx, "tcp", address)
	if err != nil || !server.TLS {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, err := d.secure(conn, server, proxy)
	if err != nil {
		_ = conn.Close()
	}
	return secured, err
}

func (d dialer) secure(conn net.Conn, server trust.Server, proxy *url.URL) (net.Conn, error) {
	config, err := d.trust.Config(server.Host)
	if err == nil && proxy != nil {
		err = askForTunnel(conn, server, proxy)
	}
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, config)
	if err := secured.Handshake(); err != nil {
		return nil, cmp.Or(failure.OfNetwork(err), failure.New(failure.Refused, "cannot agree on TLS: %v", err))
	}
	return secured, nil
}

func askForTunnel(conn net.Conn, server trust.Server, proxy *url.URL) error {
	ask := &request{http.MethodConnect, server.Address(), []header{{"Host", server.Address()}}}
	addProxyLogin(ask, proxy)
	if err := ask.write(conn); err != nil {
		return err
	}
	// Nothing follows the answer until we begin with TLS, so the buffer takes no more than that.
	answer, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect})
	if err != nil || answer.StatusCode != http.StatusOK {
		return failure.New(failure.Unreachable, "the proxy makes no connection to it; check http_proxy and its login")
	}
	return nil
}

func addProxyLogin(r *request, proxy *url.URL) {
	if proxy.User != nil {
		r.headers = append(r.headers, header{"Proxy-Authorization", basic(proxy.User)})
	}
}
