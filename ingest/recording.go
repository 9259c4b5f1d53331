package ingest

import (
	"context"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/seek"
)

type (
	// Index says where each frame of a file is.
	Index = seek.Index
	// Recording reads any frames of a file.
	Recording = seek.Recording
)

// Index reads a file's packets, and fails if they show damage.
func (s *Source) Index(ctx context.Context) (*Index, error) {
	o, err := s.withLogin()
	if err != nil {
		return nil, err
	}
	return seek.NewIndex(ctx, o, func(ctx context.Context, inspect func(av.Frame, av.Tag, time.Duration)) error {
		plain := *s
		plain.options.NVDEC, plain.options.Due, plain.options.KeyframesOnly = nil, nil, false
		p := &playback{source: &plain, inspect: func(f av.Frame, tag av.Tag) { inspect(f, tag, plain.clock.PTS) }}
		return p.run(ctx)
	})
}

// Open takes the index of the source's file. The file is opened by the first Read.
func (s *Source) Open(index *Index) (*Recording, error) {
	o, err := s.withLogin()
	return seek.Open(o, index, s.options.Threads, s.options.NVDEC), err
}
