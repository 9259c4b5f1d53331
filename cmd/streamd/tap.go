package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/broker"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/tap"
)

type tapCommand struct {
	Stream string `arg:"" optional:"" help:"A stream, stream.output or batch. Without it, all are watched."`
	Save   string `placeholder:"FILE" help:"Write the latest tensor, with its boxes, as a .png or .jpg, and end."`
	Count  uint   `placeholder:"N" help:"End after this many reports, which come once a second."`
	Config string `placeholder:"FILE" help:"A config to take the server, its login and the prefix from."`
	URL    string `placeholder:"URL" env:"NATS_URL" help:"The NATS server. The default is nats://127.0.0.1:4222."`
	Prefix string `placeholder:"PREFIX" help:"The start of every subject. The default is streamd."`
}

func (*tapCommand) Help() string { return "To save a batch's picture, name one of its streams." }

var topic = regexp.MustCompile(`^([\w-]+(\.[\w-]+)?)?$`)

func (c *tapCommand) Run(ctx context.Context) (err error) {
	cfg := config.Defaults()
	if c.Config != "" {
		if cfg, err = loadConfig(c.Config); err != nil {
			return err
		}
		if c.Stream == "" && c.Save != "" && len(cfg.Streams) == 1 {
			c.Stream = cfg.Streams[0].Name
		}
	}
	server := cfg.NATS
	server.URL = cmp.Or(c.URL, server.URL, server.EmbeddedURL(server.Listen))
	server.Prefix = cmp.Or(c.Prefix, server.Prefix)
	if cfg.NATS.URL == "" { // the pair is the server's
		server.TLS = config.TLS{CA: cmp.Or(server.TLS.CA, server.TLS.Cert)}
	}
	switch _, err := server.Check(); {
	case err != nil:
		return usagef("%v", err)
	case !topic.MatchString(c.Stream):
		return usagef("a stream is named like gate or gate.thumb")
	case c.Save != "" && !slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(c.Save))):
		return usagef("--save takes a file that ends in .png or .jpg")
	}
	options, err := broker.ClientOptions(server)
	if err != nil {
		return err
	}
	conn, err := client.Connect(server.URL, options...)
	if err != nil && strings.Contains(err.Error(), "Authorization Violation") { // with a cause, nats.go has no type for it
		return fmt.Errorf("NATS at %s refuses this client: %w", server.URL, err)
	}
	if err != nil {
		const hint = "is the daemon running, or does it use another --url"
		return fmt.Errorf("cannot connect to NATS at %s: %w; %s", server.URL, err, hint)
	}
	defer conn.Close()
	if c.Save != "" {
		return tap.Save(ctx, conn, server.Prefix+".snapshot."+cmp.Or(c.Stream, "default"), c.Save, os.Stdout)
	}
	return tap.Watch(ctx, conn, server.Prefix, c.Stream, c.Count, os.Stdout)
}
