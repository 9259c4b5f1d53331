package ingest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A backlog absorbs a slow keyframe or a server's opening burst. Its limits bound the lag behind a slow decoder.
const (
	maxBacklogPackets = 512
	maxBacklogBytes   = 64 << 20
	maxBacklogAge     = 3 * time.Second
)

// backlog is the input of a live source, which other goroutines keep drained.
type backlog struct {
	ctx     context.Context
	stop    context.CancelFunc
	writers sync.WaitGroup
	waits   bool // for the decoder, and drops nothing

	packets chan *packet // closed after err is set
	err     error
	bytes   atomic.Int64
	missed  gap // the writer's, since the last packet that was taken
}

func newBacklog(ctx context.Context, waits bool) *backlog {
	b := &backlog{waits: waits, packets: make(chan *packet, maxBacklogPackets)}
	b.ctx, b.stop = context.WithCancel(ctx)
	return b
}

// drain moves the packets of an input, which must end with b.ctx, into the backlog.
func (b *backlog) drain(in input) {
	b.writers.Go(func() {
		defer in.close()
		for b.ctx.Err() == nil {
			p, err := in.read()
			if err != nil {
				b.end(err)
				return
			}
			b.offer(p)
		}
		b.end(b.ctx.Err())
	})
}

func (b *backlog) offer(p *packet) {
	p.add(b.missed)
	b.missed = gap{}
	if b.waits || len(b.packets) < cap(b.packets) && b.bytes.Load() < maxBacklogBytes {
		b.bytes.Add(int64(p.size))
		select {
		case b.packets <- p:
			return
		case <-b.ctx.Done():
		}
	}
	b.missed = skip(p)
}

// skip returns the gap that a packet leaves.
func skip(p *packet) gap {
	p.free()
	return gap{true, p.lost, p.late + 1}
}

func (b *backlog) end(err error) {
	b.err = err
	close(b.packets)
}

func (b *backlog) read() (*packet, error) {
	var missed gap
	for p := range b.packets {
		b.bytes.Add(-int64(p.size))
		// The newest is taken however late it is, so that the gap is counted now.
		if p.add(missed); b.waits || len(b.packets) == 0 || time.Since(p.arrival) < maxBacklogAge {
			return p, nil
		}
		missed = skip(p)
	}
	return nil, b.err
}

func (b *backlog) close() {
	b.stop()
	b.writers.Wait()
	for len(b.packets) > 0 {
		(<-b.packets).free()
	}
}
