package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/status"
)

// prepareFirstRun clears the way for --model. It leaves alone any address that a flag has given.
func (c *runCommand) prepareFirstRun(ctx context.Context, cfg *config.Config) error {
	if c.NATSListen == "" {
		cfg.NATS.Listen = freeFrom(cfg.NATS.Listen)
	}
	if c.HTTPListen == "" {
		cfg.HTTP.Listen = freeFrom(cfg.HTTP.Listen)
	}
	stream := cfg.Streams[0]
	if !stream.Loop {
		return nil
	}
	// A loop would keep trying a file whose name is mistyped.
	report, err := ingest.Probe(ctx, stream.Ingest(), time.Nanosecond)
	if err != nil && report.Frames == 0 && ctx.Err() == nil {
		slog.Error("cannot read the source", "source", stream.Location.String(), "cause", err)
		return status.ErrLogged
	}
	return nil
}

// freeFrom returns an address, or if that is taken, one of the next ports that is not.
func freeFrom(usual string) string {
	const tries = 100
	first := netip.MustParseAddrPort(usual)
	for step := range uint16(tries) {
		address := netip.AddrPortFrom(first.Addr(), first.Port()+step).String()
		listener, err := net.Listen("tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err == nil {
			listener.Close()
		}
		if step > 0 {
			slog.Warn("the usual port is taken, so another is used", "taken", usual, "used", address)
		}
		return address
	}
	return usual
}

const howToName = `The model's file has no usable names for its classes, so you see their numbers.
Add --names coco if it was trained on COCO, or --names FILE for a file with one name a line.

`

// welcome says where the results of --model are.
func (c *runCommand) welcome(natsURL string, page net.Addr) {
	var flag, keyword string
	if natsURL != "nats://"+config.Defaults().NATS.Listen || os.Getenv("NATS_URL") != "" { // where clients look
		flag, keyword = " --url "+natsURL, fmt.Sprintf(", url=%q", natsURL)
	}
	results := "found.classes, found.scores"
	if c.chosen.HasNames {
		results = "found.names, found.scores"
	}
	if !c.chosen.Classifies {
		results += ", found.boxes"
	}
	text := "\nThe model is running. Ctrl-C stops it.\n"
	if page != nil {
		text += fmt.Sprintf("  See what it finds:  http://%s\n", page)
	}
	fmt.Fprintf(os.Stderr, `%s  Watch its rate:     %s tap default%s
  Read the results in Python:
    import streamd_client as streamd
    for found in streamd.subscribe("detections.default"%s):
        print(%s)

`, text, program(), flag, keyword, results)
	if !c.chosen.HasNames {
		fmt.Fprint(os.Stderr, howToName)
	}
}
