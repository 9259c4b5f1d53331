//go:build long

package test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
)

// storedStream is the soak's stream whose results a durable reads.
const storedStream = "stored: {source: 'lavfi:testsrc2=s=64x48:r=10', live: true, pipeline: [detect: m, nms: boxes]}"

// soakDurable is a reader that is cut off every few seconds, in the middle of a message.
type soakDurable struct {
	t      *testing.T
	url    string
	next   uint64 // follows the last seq
	starts int
}

func (d *soakDurable) run(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil && !d.t.Failed() {
		life, cancel := context.WithTimeout(ctx, time.Duration(1+random.IntN(5))*time.Second)
		d.read(life)
		cancel()
	}
}

// read takes messages until the stream has ended, or until one comes after life has. That one stays unfinished.
func (d *soakDurable) read(life context.Context) {
	reader := readDurably(d.t, d.url, "soak", "detections.stored", client.UntilEnd())
	defer reader.conn.Close()
	d.starts++
	for {
		message, err := reader.try()
		if errors.Is(err, client.ErrEnded) {
			return
		}
		if err != nil || message.Seq != d.next || reader.Skipped() != 0 {
			d.t.Errorf("for result %d the durable got %+v (%v), and skipped %d", d.next, message, err, reader.Skipped())
			return
		}
		if life.Err() != nil {
			return
		}
		d.next++
	}
}

// finish reads the rest, once the daemon has ended.
func (d *soakDurable) finish() {
	d.read(d.t.Context())
	d.t.Logf("the durable started %d times, and finished each of %d results once, in order", d.starts, d.next)
	if d.next == 0 {
		d.t.Error("the durable got nothing")
	}
}
