package skip

import (
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/internal/location"
)

// MaxQueued and CheckBounds are for the tests that also need a source, and so cannot be in this package.
const MaxQueued = maxQueued

func CheckBounds(t *testing.T, path string, due func(before, elapsed time.Duration) bool) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	log := av.NewLogCapture(slog.Default())
	in, track, err := demux.OpenContainer(t.Context(), demux.Options{Location: location.Location{Path: path}, Log: log})
	must(err)
	defer in.Close()
	defer track.Free()
	var c clock.Clock
	c.Restart(track, false)
	decoder := &decode.Decoder{Track: track, Log: log}
	gate := decode.NewGate(decoder, &c, false, nil)
	s := New(gate, &c, Options{Due: due, OnSkip: func(stamp clock.Stamp, _ bool) { c.Tick(stamp) }, OnSound: func() {}})
	defer s.Close()
	decoder.OnFrame = func(f av.Frame, tag av.Tag) error {
		defer f.Free()
		var stamp clock.Stamp
		stamp.Ticks, stamp.Length = f.Ticks()
		c.Tick(s.Decoded(tag.Serial, stamp))
		gate.Judge(f, tag, c.Frames)
		return nil
	}
	must(decoder.Open())
	defer decoder.Close()
	for p, err := in.Read(); !errors.Is(err, io.EOF); p, err = in.Read() {
		must(err)
		must(s.Offer(p))
		if len(s.held) > maxHeldPackets || len(s.queue) > maxQueued {
			t.Fatalf("%d packets are held, and %d frames queued", len(s.held), len(s.queue))
		}
	}
	must(s.Finish())
	if int64(decoder.Frames) == c.Frames {
		t.Error("no frame was skipped")
	}
}
