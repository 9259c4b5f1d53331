// Command subscribe prints a line for each tensor that streamd publishes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
)

func main() {
	url := flag.String("url", nats.DefaultURL, "the NATS server")
	subject := flag.String("subject", "streamd.frames.>", "what to listen to")
	flag.Parse()
	log.Fatal(watch(*url, *subject))
}

func watch(url, subject string) error {
	conn, err := client.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	frames, err := client.Subscribe(conn, subject)
	if err != nil {
		return err
	}
	for {
		message, err := frames.Next(context.Background())
		if err != nil {
			return err
		}
		image, frame := message.Image(), message.Samples[0]
		fmt.Printf("%s: frame %d at %s, %s %v, %s old\n", frame.Stream, frame.Index, time.Duration(frame.PTS),
			image.DType, image.Shape, time.Since(time.Unix(0, frame.Arrival)).Round(time.Millisecond))
		message.Release()
	}
}
