package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
)

type healthCommand struct {
	Config     string `arg:"" optional:"" help:"The daemon's config, to take its address from."`
	HTTPListen string `name:"http-listen" placeholder:"HOST:PORT" help:"Overrides http.listen."`
	Ready      bool   `help:"Ask /readyz, not /healthz."`
}

func (c *healthCommand) Run(ctx context.Context) error {
	server := config.Defaults().HTTP
	if c.Config != "" {
		var err error
		if server, err = config.LoadHTTP(c.Config); err != nil {
			// A running daemon has refused this file too, and is none the worse for it.
			fmt.Fprintf(os.Stderr, "%v\nasking the default address instead\n", err)
			server = config.Defaults().HTTP
		}
	}
	host, port, err := net.SplitHostPort(cmp.Or(c.HTTPListen, server.Listen))
	if err != nil {
		return usagef("health needs an http.listen that is a host and a port")
	}
	scheme, path := "http://", "/healthz"
	if server.TLS.Cert != "" {
		scheme = "https://"
	}
	if c.Ready {
		path = "/readyz"
	}
	url := scheme + net.JoinHostPort(cmp.Or(host, "localhost"), port) + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return usagef("%v", err)
	}
	// The certificate is for the name that others use, and nothing secret is sent.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	client := http.Client{Timeout: 3 * time.Second, Transport: transport}
	answer, err := client.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(os.Stdout, answer.Body, 1024)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", path, answer.Status)
	}
	return nil
}
