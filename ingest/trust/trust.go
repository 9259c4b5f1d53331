// Package trust decides whether a server is the one that a source names. It is not for other programs.
package trust

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/certificate"
)

// Settings say whom a source trusts, and how it proves who it is.
type Settings struct {
	SkipVerify bool
	CAFile     string // in place of the system's authorities
	// These are for the source's own server alone.
	Name              string // that its certificate must have, in place of the host
	CertFile, KeyFile string
}

// ForOthers returns the settings for any server but the source's own.
func (s Settings) ForOthers() Settings { return Settings{SkipVerify: s.SkipVerify, CAFile: s.CAFile} }

// Config returns how to connect to a host. It reads the files anew, so that they can be replaced.
func (s Settings) Config(host string) (*tls.Config, error) {
	if s.Name != "" {
		host = s.Name
	}
	config := &tls.Config{
		ServerName: host, CipherSuites: cipherSuites(), Renegotiation: tls.RenegotiateOnceAsClient,
		InsecureSkipVerify: true, // verify does Go's own check, and also reads an old certificate's name
	}
	if s.CertFile != "" || s.KeyFile != "" {
		ours, err := certificate.Load(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, failure.New(failure.BadOption, "cert_file and key_file must be a pair in PEM: %v", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &ours, nil }
	}
	if s.SkipVerify {
		return config, nil
	}
	roots, err := s.authorities()
	config.VerifyConnection = func(state tls.ConnectionState) error { return verify(state.PeerCertificates, roots, host) }
	return config, err
}

// cipherSuites adds to Go's own those with RSA's key exchange, which is all that many cameras have.
func cipherSuites() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA256,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
		tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}

func (s Settings) authorities() (*x509.CertPool, error) {
	if s.CAFile != "" {
		roots, err := certificate.Authorities(s.CAFile)
		if err != nil {
			return nil, failure.New(failure.BadOption, "cannot use ca_file: %v", cmp.Or(errors.Unwrap(err), err))
		}
		return roots, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, failure.New(failure.BadOption, "cannot read the system's authorities: %v", err)
	}
	text, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // Go reads it only once, and also passes over a missing one
	roots.AppendCertsFromPEM(text)
	return roots, nil
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, host string) error {
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, intermediate := range chain[1:] {
		intermediates.AddCert(intermediate)
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
		return failure.ErrCertificateDate
	}
	if err != nil {
		return failure.ErrCertificate
	}
	// Many cameras' own certificates have only a common name.
	hasNames := len(leaf.DNSNames)+len(leaf.IPAddresses) > 0
	if leaf.VerifyHostname(host) == nil || !hasNames && strings.EqualFold(leaf.Subject.CommonName, host) {
		return nil
	}
	return failure.ErrCertificateName
}
