// Package certificate serves TLS from files that may be renewed while the daemon runs.
package certificate

import (
	"crypto/tls"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Server returns a config that reads the pair again for new connections, and keeps the last good one.
func Server(certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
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
