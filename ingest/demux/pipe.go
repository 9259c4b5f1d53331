package demux

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/words"
)

// pipe reads a named pipe or a device, and stops waiting when its context ends.
type pipe struct {
	ctx      context.Context
	file     *os.File
	patience time.Duration
	unwatch  func() bool
	hasBegun bool
}

func openPipe(ctx context.Context, path string, patience time.Duration) (io.ReadCloser, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0) // or it would wait for a writer
	if err != nil {
		return nil, err
	}
	unwatch := context.AfterFunc(ctx, func() { _ = file.Close() })
	return &pipe{ctx: ctx, file: file, patience: patience, unwatch: unwatch}, nil
}

func (p *pipe) Read(to []byte) (n int, err error) {
	if p.patience > 0 {
		_ = p.file.SetReadDeadline(time.Now().Add(p.patience)) // a device that takes none never waits
	}
	if !p.hasBegun {
		p.hasBegun, err = true, p.awaitWriter()
	}
	if err == nil {
		n, err = p.file.Read(to)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		const message = "nothing was written to it for %s; start the program that writes to it"
		err = failure.New(failure.Stalled, message, words.Limit(p.patience))
	}
	return n, cmp.Or(p.ctx.Err(), err)
}

// awaitWriter is needed because a pipe that has had no writer yet reads as one that has ended.
func (p *pipe) awaitWriter() error {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready != 0
			}
		}
	})
}

func (p *pipe) Close() error {
	p.unwatch()
	return p.file.Close()
}
