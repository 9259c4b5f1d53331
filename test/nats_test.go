package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/streamd-io/streamd/test/testnats"
)

func natsConfig(t *testing.T, url, keys string) string {
	return configFilef(t, "nats: {url: %q, %s}\nhttp: off\nstreams: {s: 'lavfi:color=s=16x16:d=0.04'}", url, keys)
}

// selfSigned returns the files of a certificate that serves as authority, server and client.
func selfSigned(t *testing.T) (certFile, keyFile string, config *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(certPEM)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	config = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}},
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}
	return write(t, "cert.pem", string(certPEM)), write(t, "key.pem", string(keyPEM)), config
}

func keyPair(t *testing.T, kind nkeys.PrefixByte) (pair nkeys.KeyPair, public string, seed []byte) {
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, _ = pair.PublicKey()
	seed, _ = pair.Seed()
	return pair, public, seed
}

// operatorMode returns a server that takes only the user of the credentials file.
func operatorMode(t *testing.T) (options *server.Options, credentials string) {
	operator, operatorKey, _ := keyPair(t, nkeys.PrefixByteOperator)
	account, accountKey, _ := keyPair(t, nkeys.PrefixByteAccount)
	_, userKey, seed := keyPair(t, nkeys.PrefixByteUser)
	accountToken, err := jwt.NewAccountClaims(accountKey).Encode(operator)
	must(t, err)
	userToken, err := jwt.NewUserClaims(userKey).Encode(account)
	must(t, err)
	text, err := jwt.FormatUserConfig(userToken, seed)
	must(t, err)
	accounts := &server.MemAccResolver{}
	must(t, accounts.Store(accountKey, accountToken))
	options = &server.Options{TrustedKeys: []string{operatorKey}, AccountResolver: accounts}
	return options, write(t, "user.creds", string(text))
}

func TestEachWayToSignInToNATS(t *testing.T) {
	t.Parallel()
	cert, key, secure := selfSigned(t)
	_, user, seed := keyPair(t, nkeys.PrefixByteUser)
	operated, credentials := operatorMode(t)
	for name, c := range map[string]struct {
		server      *server.Options
		right, poor string
	}{
		"password": {
			&server.Options{Username: "me", Password: "right"},
			"username: me, password: right", "username: me, password: hunter2",
		},
		"token": {&server.Options{Authorization: "right"}, "token: right", "token: hunter2"},
		"nkey": {
			&server.Options{Nkeys: []*server.NkeyUser{{Nkey: user}}},
			"nkey: " + write(t, "user.nk", string(seed)), "nkey: missing.nk",
		},
		"credentials": {operated, "credentials: " + credentials, "credentials: missing.creds"},
		"tls": {
			&server.Options{TLSConfig: secure, TLSTimeout: 30},
			fmt.Sprintf("tls: {ca: %s, cert: %[1]s, key: %s}", cert, key), "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := testnats.Start(t, c.server).ClientURL()
			start(t, "run", natsConfig(t, url, c.right)).exits(0, "messages=1")
			refused := start(t, "run", natsConfig(t, url, c.poor))
			refused.exits(1, "cannot run")
			if refused.printed("hunter2") {
				t.Error("the secret was logged")
			}
		})
	}
}

func TestTheEmbeddedServerAsksForItsToken(t *testing.T) {
	t.Parallel()
	p := startDaemon(t, "nats: {listen: '127.0.0.1:0', token: hunter2}\nhttp: off\nstreams: {s: 'lavfi:color=s=16x16'}")
	if _, err := nats.Connect(p.natsURL()); err == nil {
		t.Error("a client with no token got in")
	}
	listen(t, p.natsURL(), "streamd.frames.s", nats.Token("hunter2"))()
	p.terminate()
	if p.printed("hunter2") {
		t.Error("the token was logged")
	}
}

func TestNATSMayComeLateAndGoAway(t *testing.T) {
	t.Parallel()
	camera := startCamera(t)
	port := testnats.FreePort(t)
	p := startDaemon(t, "nats: {url: 'nats://127.0.0.1:%d'}\nhttp: '127.0.0.1:0'\nstreams: {s: %q}", port, camera.URL)
	camera.Viewer()
	camera.Send(0, 0)
	p.await("dropped.nats=1")
	for n := 1; n <= 2; n++ {
		testnats.Eventually(t, "health says so", func() bool {
			return strings.Contains(health(t, p), `"nats":"disconnected"`)
		})
		broker := testnats.Start(t, &server.Options{Port: port})
		next := listen(t, broker.ClientURL(), "streamd.frames.s", nats.NoReconnect())
		testnats.Eventually(t, "it connects", func() bool { return strings.Contains(health(t, p), `"ok"`) })
		camera.Send(n, n)
		if message := decode(t, next().Data); message.Samples[0].Index != int64(n) || message.Seq != uint64(n-1) {
			t.Errorf("got %+v", message.Metadata)
		}
		broker.Shutdown()
	}
	p.terminate()
}
