package bench

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
)

var (
	rounds        = flag.Int("bench.rounds", 3, "how many rounds each part of make bench runs; its time grows with them")
	resultsFolder = flag.String("bench.folder", "../build/bench", "where the clips and the results are kept")
)

// frames returns several, so that none stays in a core's own caches.
func frames(b *testing.B, size string) (all []*tensor.Frame) {
	source, err := ingest.New(ingest.Options{Source: "lavfi:testsrc2=rate=4:duration=1:size=" + size})
	if err == nil {
		err = source.Run(context.Background(), func(frame *tensor.Frame, _ float64) {
			all = append(all, frame)
			b.Cleanup(frame.Release)
		})
	}
	must(b, err)
	return all
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// write makes a file appear whole or not at all.
func write(b *testing.B, path string, data []byte) {
	must(b, os.MkdirAll(filepath.Dir(path), 0o755))
	must(b, os.WriteFile(path+".new", data, 0o644))
	must(b, os.Rename(path+".new", path))
}

func read(b *testing.B, path string) []byte {
	data, err := os.ReadFile(path)
	must(b, err)
	return data
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

func report(b *testing.B, ours float64, peers []float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "ms/frame")
	b.ReportMetric(slices.Min(peers)/ours, "x-fastest-peer")
}
