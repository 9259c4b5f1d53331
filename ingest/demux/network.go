package demux

import (
	"context"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/gateway"
	"github.com/streamd-io/streamd/internal/location"
)

const whitelistOption = "protocol_whitelist"

// What comes from the network may refer to these, and so never to a local file.
var remoteProtocols = strings.Fields("http https httpproxy tcp tls udp rtp srtp crypto data ffrtmphttp ffrtmpcrypt")

// confine changes FFmpeg's options so that a source reaches no more than it may, and that through the gateway.
// It returns no session for a source that makes no connection.
func (o Options) confine(ctx context.Context, options map[string]string) (*gateway.Session, error) {
	whitelist, isGiven := options[whitelistOption]
	if isGiven {
		whitelist += ",httpproxy,tcp" // the way to the gateway
		options[whitelistOption] = whitelist
	}
	if o.URL == nil && !isGiven && (o.Kind != location.Generated || !strings.Contains(o.Path, "movie")) {
		return nil, nil
	}
	if o.URL != nil {
		allowed := append(slices.Clone(remoteProtocols), o.URL.Scheme)
		if listed := strings.Split(whitelist, ","); isGiven && !slices.Contains(listed, "ALL") {
			allowed = slices.DeleteFunc(allowed, func(name string) bool { return !slices.Contains(listed, name) })
		}
		options[whitelistOption] = strings.Join(allowed, ",")
	}
	switch {
	case o.listens():
		if _, isSet := options["tls_verify"]; !isSet && !o.SkipTLSVerify {
			options["tls_verify"] = "1"
		}
		options["http_proxy"] = "none"
	case o.URL != nil && o.URL.Scheme == "dtls" && !o.SkipTLSVerify:
		return nil, failure.New(failure.Certificate,
			"the certificate of a dtls:// server cannot be checked; set tls_verify to false")
	}
	session, err := gateway.Open(ctx, o.URL, o.SkipTLSVerify, o.FFmpeg)
	if !o.listens() {
		session.Direct(options)
	}
	return session, err
}

// listens reports whether FFmpeg is to be the server.
func (o Options) listens() bool {
	if o.URL == nil {
		return false
	}
	listen := o.FFmpeg["listen"]
	return listen != "" && listen != "0" || o.URL.Scheme == "tls" && o.URL.Query().Has("listen")
}

// isRefusal tells a server that will never be read from one that is away. FFmpeg would skip the segments of both.
func isRefusal(err error) bool {
	refusals := []string{failure.Certificate, failure.Unauthorized, failure.Unsupported, failure.OverLimit}
	return slices.Contains(refusals, failure.Reason(err))
}
