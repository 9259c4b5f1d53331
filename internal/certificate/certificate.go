// Package certificate reads the PEM files of TLS, which may be renewed while the daemon runs.
package certificate

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/textfile"
)

const maxFileBytes = 4 << 20

// Load reads a certificate and its private key.
func Load(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := textfile.Read(certFile, maxFileBytes)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot read cert: %w", err)
	}
	key, err := textfile.Read(keyFile, maxFileBytes)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot read key: %w", err)
	}
	return tls.X509KeyPair(cert, key)
}

// Authorities reads the certificates to trust.
func Authorities(file string) (*x509.CertPool, error) {
	text, err := textfile.Read(file, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("ca holds no certificate in PEM form")
	}
	return pool, nil
}

// Server returns a config that reads the pair again for new connections, and keeps the last good one.
func Server(certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := Load(certFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	reads, warnings := rate.Sometimes{Interval: time.Second}, rate.Sometimes{Interval: time.Minute}
	get := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reads.Do(func() {
			if err := load(); err != nil {
				warnings.Do(func() { slog.Warn("keeping the old TLS certificate", "cause", err) })
			}
		})
		return current.Load(), nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: get}, load()
}
