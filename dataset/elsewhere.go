package dataset

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"runtime"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/strict"
)

// With videos on a server, so many more workers than cores wait for its answers.
const waitingWorkers = 32

// Servers has the keys that say how videos at URLs are reached.
type Servers struct {
	S3        storage.S3 `key:"s3" doc:"For videos at s3:// URLs: the server and the keys, in place of the environment's."`
	TLSVerify bool       `key:"tls_verify" doc:"Whether the certificates of the videos' servers are checked."`
}

// checkServers leaves the environment's mistakes to the first request, since a local dataset has no use for it.
func (c *Config) checkServers(node strict.Node) {
	if err := c.S3.Check(); err != nil {
		node.At("s3").Errorf("%s", strict.Own(err.Error()))
	}
	c.Store = &storage.Store{Options: storage.Options{
		S3: c.S3.WithEnvironment(), SkipTLSVerify: !c.TLSVerify,
		Tables: &cache{folder: c.Cache, kind: "members\n", version: tableVersion, log: slog.With("dataset", c.Name)},
	}}
}

func (d *Dataset) workers() int {
	usual := runtime.GOMAXPROCS(0)
	if d.isRemote && !d.usesNVDEC() { // each of NVDEC's decoders takes the GPU's memory
		usual += waitingWorkers
	}
	return cmp.Or(d.Workers, usual)
}

var extension = regexp.MustCompile(`\.\w{1,16}$`)

// source returns no reader for a file that FFmpeg opens itself.
func (d *Dataset) source(ctx context.Context, v *video, nvdec *ingest.NVDEC) (*ingest.Source, *storage.Reader, error) {
	options := ingest.Options{Source: v.path, Track: d.Track, Picture: d.Picture(), Log: d.log, NVDEC: nvdec}
	var reader *storage.Reader
	if !v.file.IsPlain() {
		reader = d.Store.Open(ctx, v.file)
		options.Source, options.Bytes = "video"+extension.FindString(storage.Public(v.path)), reader
	}
	source, err := ingest.New(options)
	return source, reader, err
}

// outage is the daemon's failure and not the video's, so no other sample may stand in.
type outage struct{ error }

func (outage) Is(target error) bool { return target == ErrDevice }

func markOutage(err error) error {
	if errors.Is(err, storage.ErrUnavailable) {
		return outage{err}
	}
	return err
}
