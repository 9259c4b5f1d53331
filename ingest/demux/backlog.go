package demux

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

// A backlog absorbs a slow keyframe or a server's opening burst. Its limits bound the lag behind a slow decoder.
const (
	MaxBacklogPackets = 512
	maxBacklogBytes   = 64 << 20
	maxBacklogAge     = 3 * time.Second
	// Fewer late packets than this are decoded, unless a keyframe waits behind them. Dropping one costs the rest of its
	// GOP, which at a low rate would leave a camera dark for far longer than the host was busy.
	catchUpPackets = 25
)

// Backlog is the input of a live source, which other goroutines keep drained.
type Backlog struct {
	Context context.Context // the writers end with it
	Stop    context.CancelFunc
	Writers sync.WaitGroup

	waits     bool            // for the decoder, and drops nothing
	packets   chan *av.Packet // closed after err is set
	err       error
	bytes     atomic.Int64
	keyframes atomic.Int64  // among the packets
	missed    av.Gap        // the writer's, since the last packet that was taken
	excused   time.Duration // the reader's, beyond maxBacklogAge
}

// NewBacklog returns one that drops to stay current, unless it waits.
func NewBacklog(ctx context.Context, waits bool) *Backlog {
	b := &Backlog{waits: waits, packets: make(chan *av.Packet, MaxBacklogPackets)}
	b.Context, b.Stop = context.WithCancel(ctx)
	return b
}

// drain moves the packets of an input, which must end with b.Context, into the backlog.
func (b *Backlog) drain(in Input) {
	b.Writers.Go(func() {
		defer in.Close()
		for b.Context.Err() == nil {
			p, err := in.Read()
			if err != nil {
				b.End(err)
				return
			}
			b.Offer(p)
		}
		b.End(b.Context.Err())
	})
}

// Offer takes a packet over.
func (b *Backlog) Offer(p *av.Packet) {
	p.Gap.Add(b.missed)
	b.missed = av.Gap{}
	if b.waits || len(b.packets) < cap(b.packets) && b.bytes.Load() < maxBacklogBytes {
		b.weigh(p, 1)
		select {
		case b.packets <- p:
			return
		case <-b.Context.Done():
		}
	}
	b.missed = dropLate(p)
}

// weigh takes 1 for a packet that enters, and -1 for one that leaves.
func (b *Backlog) weigh(p *av.Packet, sign int64) {
	b.bytes.Add(sign * int64(p.Size()))
	if p.Is(av.Key) {
		b.keyframes.Add(sign)
	}
}

// dropLate returns the gap that a packet leaves.
func dropLate(p *av.Packet) av.Gap {
	p.Free()
	return av.Gap{Broken: true, Lost: p.Gap.Lost, Late: p.Gap.Late + 1}
}

// End gives the error that follows the last packet.
func (b *Backlog) End(err error) {
	b.err = err
	close(b.packets)
}

// Len returns how many packets wait.
func (b *Backlog) Len() int { return len(b.packets) }

// Excuse lets packets be older by so much, until the reader has caught up or is later still. It is for the reader.
func (b *Backlog) Excuse(delay time.Duration) { b.excused = delay }

// Read passes over packets that are too old.
func (b *Backlog) Read() (*av.Packet, error) {
	var missed av.Gap
	for p := range b.packets {
		b.weigh(p, -1)
		p.Gap.Add(missed)
		// The newest is taken however late it is, so that the gap is counted now.
		isOfUse := !p.Gap.Broken || p.Is(av.Key)
		canCatchUp := len(b.packets) == 0 || isOfUse && len(b.packets) < catchUpPackets && b.keyframes.Load() == 0
		isInTime := time.Since(p.Arrival) < maxBacklogAge+b.excused
		if len(b.packets) == 0 || !isInTime {
			b.excused = 0
		}
		if b.waits || canCatchUp || isInTime {
			return p, nil
		}
		missed = dropLate(p)
	}
	return nil, b.err
}

// Close waits for the writers.
func (b *Backlog) Close() {
	b.Stop()
	b.Writers.Wait()
	for len(b.packets) > 0 {
		(<-b.packets).Free()
	}
}
