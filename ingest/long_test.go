//go:build long

package ingest_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func usage() (megabytes float64, descriptors, threads int) {
	time.Sleep(2 * rtsp.GoodbyeTimeout)
	files, _ := os.ReadDir("/proc/self/fd")
	tasks, _ := os.ReadDir("/proc/self/task")
	return testmedia.MegabytesInUse(), len(files), len(tasks)
}

func TestLongThousandsOfConnectionsLeaveNothingBehind(t *testing.T) {
	certificate := testmedia.NewCertificate(t)
	footage := testmedia.Footage{Size: "320x192"}.Film(t)
	jpegs := testmedia.Footage{Codec: "mjpeg", Size: "160x120"}.Film(t)
	camera := (&testmedia.Camera{Footage: footage, Username: "viewer", Password: "right"}).Start(t)
	multipart := (&testmedia.WebCamera{Footage: jpegs}).Start(t)
	playlist := (&testmedia.WebCamera{Footage: footage, TLS: certificate}).Start(t)
	useless := map[string]string{"probesize": "32"}
	playlist.Send(0, 9)
	filming, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	defer func() { stop(); <-stopped }()
	go func() {
		for ; filming.Err() == nil; time.Sleep(2 * time.Millisecond) {
			camera.Send(0, 1)
			multipart.Send(0, 0)
		}
		close(stopped)
	}()
	closed := fmt.Sprint("://127.0.0.1:", testnats.FreePort(t), "/a")
	cases := []struct {
		works   bool
		options Options
	}{
		{true, Options{Source: camera.URL, Username: "viewer", Password: "right"}},
		{true, Options{Source: camera.URL, Username: "viewer", Password: "right", RTSPTransport: "udp"}},
		{true, Options{Source: camera.URL, Username: "viewer", Password: "right", RTSPClient: "ffmpeg"}},
		{true, Options{Source: multipart.URL}},
		{true, Options{Source: playlist.URL, SkipTLSVerify: true}},
		{true, Options{Source: footage.Path, Threads: 2}},
		{false, Options{Source: camera.URL}},
		{false, Options{Source: camera.URL, Username: "viewer", Password: "right", FFmpeg: useless}},
		{false, Options{Source: multipart.URL + "x"}},
		{false, Options{Source: multipart.URL, Track: new(3)}},
		{false, Options{Source: "rtsp" + closed}},
		{false, Options{Source: "http" + closed}},
		{false, Options{Source: "rtmp" + closed}},
	}
	connect := func(rounds int) {
		for range rounds {
			for _, c := range cases {
				c.options.Log = slog.New(slog.DiscardHandler)
				source, err := ingest.New(c.options)
				Must(t, err)
				ctx, cancel := context.WithCancel(t.Context())
				err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
					frame.Release()
					cancel()
				})
				if worked := ctx.Err() != nil; worked != c.works {
					t.Fatalf("%s: %v", c.options.Source, err)
				}
				cancel()
			}
		}
	}
	const rounds = 300
	connect(rounds / 3)
	memory, descriptors, threads := usage()
	connect(rounds)
	memoryAfter, descriptorsAfter, threadsAfter := usage()
	t.Logf("over %d connections: %.1f to %.1f MB, %d to %d descriptors, %d to %d threads",
		rounds*len(cases), memory, memoryAfter, descriptors, descriptorsAfter, threads, threadsAfter)
	if memoryAfter > memory+1 || descriptorsAfter > descriptors || threadsAfter > threads+3 {
		t.Error("they should stay flat")
	}
}
