package test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testnats"
)

// fewDescriptors is less than the connections that each test opens.
const fewDescriptors = 512

func startWithFewDescriptors(t *testing.T, config string) *process {
	script := fmt.Sprintf(`ulimit -n %d && exec "$0" run "$1"`, fewDescriptors)
	dependOnSources()
	return startProgram(t, "sh", "-c", script, daemonPath, configFile(t, config))
}

// stall opens connections that each send a text, and then neither send nor read.
func stall(t *testing.T, url string, count int, text string) {
	t.Helper()
	_, address, _ := strings.Cut(url, "://")
	smallWindow := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1) })
	}}
	for range count {
		conn, err := smallWindow.Dial("tcp", address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		_, _ = conn.Write([]byte(text)) // the daemon may have closed it already
	}
}

func TestStalledConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	const health, tlsRecordStart = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n", "\x16\x03\x01\x02\x00\x01"
	cert, key, authority := selfSigned(t)
	trusting := &tls.Config{RootCAs: authority.ClientCAs}
	for name, c := range map[string]struct{ keys, toHTTP, toNATS string }{
		"silent":        {},
		"idle":          {"token: sesame", health + "\r\n", ""},
		"half sent":     {"allow_anonymous: true", health, `CONNECT {"verb`},
		"with no body":  {"", health + "Content-Length: 9\r\n\r\n", "CONN"},
		"not reading":   {"", strings.Repeat(health+"\r\n", 20), ""},
		"in handshakes": {fmt.Sprintf("tls: {cert: %q, key: %q}", cert, key), tlsRecordStart, tlsRecordStart},
	} {
		t.Run(name, func(t *testing.T) {
			config := fmt.Sprintf("nats: {listen: '127.0.0.1:0', %s}\nhttp: {listen: '127.0.0.1:0', %[1]s}\n", c.keys)
			p := startWithFewDescriptors(t, config+onePicture)
			login := []nats.Option{nats.Token("sesame"), nats.NoReconnect()}
			if strings.HasPrefix(c.keys, "tls") {
				login = append(login, nats.Secure(trusting))
			}
			early := testnats.Connect(t, p.natsURL(), login...)
			stall(t, p.natsURL(), fewDescriptors+8, c.toNATS)
			stall(t, p.httpURL(), fewDescriptors+8, c.toHTTP)

			_, address, _ := strings.Cut(p.httpURL(), "://")
			start(t, "health", configFile(t, config), "--http-listen", address).exits(0, "ok")
			listen(t, p.natsURL(), "streamd.frames.s", login...)()
			must(t, early.Flush())
			p.await(`too many connections.*kind="NATS`)
			p.await(`too many connections.*kind="HTTP`)
			p.terminate()
			if p.printed("too many open files") {
				t.Error("the daemon ran out of descriptors")
			}
		})
	}
}

func TestClientsOfNATSLeaveDescriptorsForTheRest(t *testing.T) {
	t.Parallel()
	p := startWithFewDescriptors(t, freePorts+onePicture)
	for range fewDescriptors {
		conn, err := nats.Connect(p.natsURL())
		if err != nil {
			break
		}
		defer conn.Close()
	}
	p.await("maximum connections exceeded")
	p.awaitStream("s", isPublishing)
	if code, body := p.get(snapshotOfS); code != http.StatusOK {
		t.Errorf("got %d %s", code, body)
	}
}
