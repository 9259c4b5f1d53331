package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/probe"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/pipeline/settings"
)

type probeCommand struct {
	Source string `arg:"" help:"A URL or a path; with --config, the name of a stream."`
	Config string `placeholder:"FILE" help:"Takes the source and all its keys from this config."`
	JSON   bool   `name:"json" help:"Prints one JSON object, for scripts."`

	Username      string `help:"The login. Its password is read from --password-file, or else from STREAMD_PASSWORD."`
	PasswordFile  string `placeholder:"FILE" help:"A file that holds the password."`
	RTSPTransport string `enum:",tcp,udp" default:"" placeholder:"tcp|udp" help:"Without it, both are tried."`
	NoTLSVerify   bool   `name:"no-tls-verify" help:"Accepts any certificate."`

	Timeout time.Duration `placeholder:"30s" help:"How long to wait for the first picture."`
	Watch   time.Duration `default:"12s" help:"How long to wait then for the next keyframe."`
}

func (c *probeCommand) stream() (settings.Stream, error) {
	if c.Config == "" {
		stream, err := config.SingleStream(c.Source, "yolo")
		if err != nil {
			return stream, usagef("%v", err)
		}
		return stream, nil
	}
	cfg, err := loadConfig(c.Config)
	if err != nil {
		return settings.Stream{}, err
	}
	var names []string
	for _, stream := range cfg.Streams {
		names = append(names, stream.Name)
	}
	if i := slices.Index(names, c.Source); i >= 0 {
		return cfg.Streams[i], nil
	}
	return settings.Stream{}, usagef("the config has no such stream; %s", typo.Suggest(c.Source, names))
}

func (c *probeCommand) Run(ctx context.Context) error {
	if c.Timeout < 0 || c.Watch <= 0 {
		return usagef("--timeout and --watch must be longer than 0s")
	}
	stream, err := c.stream()
	if err != nil {
		return err
	}
	options := stream.Ingest()
	if password := os.Getenv("STREAMD_PASSWORD"); password != "" {
		options.Password, options.PasswordFile = password, ""
	}
	options.Username = cmp.Or(c.Username, options.Username)
	if c.PasswordFile != "" {
		options.PasswordFile = ""
		if options.Password, err = location.ReadPasswordArgument(c.PasswordFile); err != nil {
			return usagef("--password-file: %v", err)
		}
	}
	options.RTSPTransport = cmp.Or(c.RTSPTransport, options.RTSPTransport)
	options.StartTimeout = cmp.Or(c.Timeout, options.StartTimeout)
	options.SkipTLSVerify = options.SkipTLSVerify || c.NoTLSVerify

	report, failure := ingest.Probe(ctx, options, c.Watch)
	result := probe.Describe(stream.Location, report, failure)
	if c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(result)
	} else {
		_, err = fmt.Print(result.Video)
	}
	if !c.JSON && failure != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", result.Source, result.Cause)
	}
	if err == nil && failure != nil {
		return status.ErrLogged
	}
	return err
}
