package natsconn

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testnats"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// certify returns what a server with one name needs, and the option that trusts it.
func certify(t *testing.T, name string) (*tls.Config, nats.Option) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{name}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	parsed, err := x509.ParseCertificate(der)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(parsed)
	own := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	return own, nats.Secure(&tls.Config{RootCAs: pool})
}

func connect(t *testing.T, url string, options ...nats.Option) *Conn {
	t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := Connect(url, append(options, quiet, nats.ReconnectWait(0), nats.Timeout(time.Minute))...)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func (c *Conn) deliver(subject string, data []byte) error {
	receipt, err := c.Send(&nats.Msg{Subject: subject, Data: data})
	if err != nil {
		return err
	}
	<-receipt.Done
	return receipt.Err
}

func TestAConnectionOutlivesAnErrorThatWouldCloseIt(t *testing.T) {
	own, trust := certify(t, "localhost")
	for name, c := range map[string]struct {
		scheme  string
		server  *server.Options
		options []nats.Option
	}{
		"plain": {"nats", &server.Options{}, nil},
		"tls":   {"tls", &server.Options{TLSConfig: own, TLSTimeout: 60}, []nats.Option{trust}},
		"tls first": {
			"tls", &server.Options{TLSConfig: own, TLSTimeout: 60, TLSHandshakeFirst: true},
			[]nats.Option{trust, nats.TLSHandshakeFirst()},
		},
		"ws":  {"ws", &server.Options{Websocket: server.WebsocketOpts{NoTLS: true}}, nil},
		"wss": {"wss", &server.Options{Websocket: server.WebsocketOpts{TLSConfig: own}}, []nats.Option{trust}},
	} {
		t.Run(name, func(t *testing.T) {
			port := testnats.FreePort(t)
			if strings.HasPrefix(c.scheme, "ws") {
				c.server.Websocket.Host, c.server.Websocket.Port = "127.0.0.1", port
			} else {
				c.server.Port = port
			}
			broker := testnats.StartReloadable(t, c.server)
			conn := connect(t, fmt.Sprintf("%s://localhost:%d", c.scheme, port), c.options...)
			heard, err := conn.SubscribeSync("s")
			must(t, err)
			echoes := func(data []byte) {
				t.Helper()
				must(t, conn.deliver("s", data))
				message, err := heard.NextMsg(time.Minute)
				must(t, err)
				if !bytes.Equal(message.Data, data) {
					t.Fatalf("%d bytes came back as %d others", len(data), len(message.Data))
				}
			}
			for _, count := range []int{0, 1, 100, 10_000} {
				echoes(bytes.Repeat([]byte("\r\n-ERR 'only a payload'\r\n"), count))
			}

			broker.Reload(func(o *server.Options) { o.MaxPayload = 1024 })
			if err := conn.deliver("s", make([]byte, 2048)); err == nil {
				t.Fatal("a message over the limit was confirmed")
			}
			testnats.Eventually(t, "it is back", func() bool { return conn.IsConnected() && conn.MaxPayload() == 1024 })
			echoes([]byte("again"))
			if count := conn.Stats().Reconnects; count != 1 {
				t.Errorf("it connected again %d times", count)
			}
		})
	}
}

func TestRefusalsAreToldAndHeal(t *testing.T) {
	deny := &server.SubjectPermission{Deny: []string{"closed"}}
	user := func(permissions *server.Permissions) []*server.User {
		return []*server.User{{Username: "me", Password: "secret", Permissions: permissions}}
	}
	closed := &server.Permissions{Publish: deny, Subscribe: deny}
	broker := testnats.StartReloadable(t, &server.Options{Users: user(closed)})
	conn := connect(t, broker.ClientURL(), nats.UserInfo("me", "secret"))
	heard := make(chan *nats.Msg, 1024)
	_, err := conn.ChanQueueSubscribe("closed", "group", heard)
	must(t, err)
	if err := conn.deliver("closed", nil); !errors.Is(err, ErrRefused) || !strings.HasSuffix(err.Error(), " on closed") {
		t.Errorf("a forbidden message gave %v", err)
	}
	must(t, conn.deliver("open", nil))
	want := []string{
		"the NATS server's permissions forbid publishing on closed",
		"the NATS server's permissions forbid subscribing to closed",
	}
	if got := conn.Refusals(); !slices.Equal(got, want) {
		t.Errorf("its refusals are %q", got)
	}

	broker.Reload(func(o *server.Options) { o.Users = user(nil) })
	testnats.Eventually(t, "it hears itself, and has no problem", func() bool {
		return conn.deliver("closed", nil) == nil && len(heard) > 0 && len(conn.Refusals()) == 0
	})
}

// impostor greets each client, and tells all that it then hears.
func impostor(t *testing.T, greeting string) (address string, heard <-chan []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	told := make(chan []byte, 1)
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, greeting)
		_ = client.(*net.TCPConn).CloseWrite()
		all, _ := io.ReadAll(client)
		told <- all
	}()
	return listener.Addr().String(), told
}

func TestALoginNeverGoesInTheClearWhereTLSIsAskedFor(t *testing.T) {
	for _, scheme := range []string{"tls", "wss"} {
		for _, greeting := range []string{`{}`, `{"tls_available":true}`, `{"tls_required":true}`} {
			address, heard := impostor(t, "INFO "+greeting+"\r\nPONG\r\n")
			if _, err := Connect(scheme+"://"+address, nats.Token("hunter2")); err == nil {
				t.Fatalf("%s with %s connected", scheme, greeting)
			}
			const handshakeRecord = 22
			if text := <-heard; len(text) > 0 && text[0] != handshakeRecord || bytes.Contains(text, []byte("hunter2")) {
				t.Errorf("%s with %s sent %q", scheme, greeting, text)
			}
		}
	}
}

func TestACertificateMustBeTrustedAndHaveTheName(t *testing.T) {
	own, trust := certify(t, "other.example")
	port := testnats.Start(t, &server.Options{TLSConfig: own, TLSTimeout: 60}).Addr().(*net.TCPAddr).Port
	for _, host := range []string{"tls://localhost", "tls://127.0.0.1", "nats://localhost"} {
		for _, option := range []nats.Option{trust, nats.Name("trusts nobody")} {
			_, err := Connect(fmt.Sprintf("%s:%d", host, port), option, nats.Timeout(time.Minute))
			if _, is := errors.AsType[*tls.CertificateVerificationError](err); !is {
				t.Errorf("%s gave %v", host, err)
			}
		}
	}
}

func TestWhatComesBeforeTLSIsNotBelieved(t *testing.T) {
	own, trust := certify(t, "localhost")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, `INFO {"tls_required":true,"connect_urls":["127.0.0.1:1"]}`+"\r\n-ERR 'forged'\r\n")
		secured := tls.Server(client, own)
		for lines := bufio.NewScanner(secured); lines.Scan(); {
			if lines.Text() == "PING" {
				_, _ = io.WriteString(secured, "PONG\r\n")
			}
		}
	}()
	conn := connect(t, fmt.Sprint("tls://localhost:", listener.Addr().(*net.TCPAddr).Port), trust, nats.NoReconnect())
	if learnt := conn.DiscoveredServers(); len(learnt) > 0 {
		t.Errorf("it learnt of %v", learnt)
	}
}

func TestAServerThatIsLearntOfGoesByTheNameOfTheFirst(t *testing.T) {
	d, err := takeOver(&nats.Options{Servers: []string{"tls://n1.example", "tls://192.0.2.1"}})
	must(t, err)
	d.lastName.Store(new("n1.example"))
	for host, want := range map[string]string{
		"192.0.2.2": "n1.example", "192.0.2.1": "192.0.2.1", "n2.example": "n2.example",
	} {
		if got := d.nameOf(host); got != want {
			t.Errorf("%s must be certified as %s", host, got)
		}
	}
}

// However the bytes are cut up, the same ones are passed on.
func FuzzScanner(f *testing.F) {
	f.Add([]byte("PONG\r\nMSG a 1 6\r\n-ERR x\r\nHMSG a 1 b 2 3\r\nabc\r\n-ERR 'no'\r\nPING\r\n"), 3, false)
	f.Add([]byte("HTTP/1.1 101\r\n\r\n\x82\x06PONG\r\n\x89\x01x\x82\x7e\x00\x08-ERR x\r\n\x88\x00"), 1, true)
	f.Fuzz(func(t *testing.T, data []byte, size int, isWebSocket bool) {
		pass := func(size int) []byte {
			s := &socket{reader: bytes.NewReader(data), scanner: scanner{onRefusal: newRefusals().note}}
			if isWebSocket {
				s.frames = &frames{}
			}
			var passed []byte
			for chunk := make([]byte, size); ; {
				n, err := s.Read(chunk)
				if passed = append(passed, chunk[:n]...); err != nil {
					return passed
				}
			}
		}
		whole, cut := pass(len(data)+1), pass(1+size&63)
		if !bytes.Equal(whole, cut) || !bytes.HasPrefix(data, whole) {
			t.Errorf("it passed %q at once, and %q in pieces", whole, cut)
		}
	})
}
