package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/certificate"
	"github.com/streamd-io/streamd/internal/textfile"
)

const maxLoginBytes = 1 << 20

// ClientOptions returns the login and the certificates of a config. Their files are read for each connection, and not
// by nats.go, which would wait for a pipe and quote a secret that stands in the place of a path.
func ClientOptions(cfg config.NATS) (options []nats.Option, err error) {
	switch {
	case cfg.Username != "":
		options = append(options, nats.UserInfo(cfg.Username, cfg.Password))
	case cfg.Token != "":
		options = append(options, nats.Token(cfg.Token))
	case cfg.Credentials != "":
		file := loginFile{"nats.credentials", cfg.Credentials}
		options = append(options, nats.UserJWT(file.jwt, file.sign))
	case cfg.NKey != "":
		file := loginFile{"nats.nkey", cfg.NKey}
		public, err := file.publicKey()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Nkey(public, file.sign))
	}
	var ours nats.TLSCertHandler
	var trusted nats.RootCAsHandler
	if cfg.TLS.Cert != "" {
		ours = func() (tls.Certificate, error) { return certificate.Load(cfg.TLS.Cert, cfg.TLS.Key) }
	}
	if cfg.TLS.CA != "" {
		trusted = func() (*x509.CertPool, error) { return certificate.Authorities(cfg.TLS.CA) }
	}
	if ours != nil || trusted != nil {
		options = append(options, nats.ClientTLSConfig(ours, trusted))
	}
	return options, nil
}

// loginFile is a .creds file or an NKey seed, with the key of the config that names it.
type loginFile struct{ key, path string }

func parseLogin[T any](f loginFile, parse func([]byte) (T, error)) (parsed T, err error) {
	text, err := textfile.Read(f.path, maxLoginBytes)
	if err == nil {
		parsed, err = parse(text)
	}
	if err != nil {
		err = fmt.Errorf("cannot read %s: %w", f.key, err)
	}
	return parsed, err
}

func (f loginFile) jwt() (string, error) { return parseLogin(f, nkeys.ParseDecoratedJWT) }

func (f loginFile) publicKey() (string, error) {
	pair, err := parseLogin(f, nkeys.ParseDecoratedNKey)
	if err != nil {
		return "", err
	}
	defer pair.Wipe()
	public, err := pair.PublicKey()
	if err != nil || !nkeys.IsValidPublicUserKey(public) {
		return "", errors.New(f.key + " is not the seed of a user")
	}
	return public, nil
}

func (f loginFile) sign(nonce []byte) ([]byte, error) {
	pair, err := parseLogin(f, nkeys.ParseDecoratedNKey)
	if err != nil {
		return nil, err
	}
	defer pair.Wipe()
	return pair.Sign(nonce)
}
