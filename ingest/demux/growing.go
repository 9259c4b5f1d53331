package demux

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
)

const (
	// growthPollInterval is how often a file is looked at. Network file systems send no notice of a write.
	growthPollInterval = 20 * time.Millisecond
	// tailBytes of what has been read must stay as they are, or else the file has been written anew.
	tailBytes = 64
)

var (
	errNotGrowing = failure.New(failure.Stalled,
		"the file is not growing; check its recorder, or play it without live: true if it is finished")
	errReplaced = failure.New(failure.Disconnected, "the file has been replaced or truncated")
)

// growingFile reads a file, and at its end waits for more.
type growingFile struct {
	ctx      context.Context
	file     *os.File
	patience time.Duration

	offset    int64
	tail      []byte
	info      fs.FileInfo // as last seen
	changed   time.Time   // when its size last did, or it was opened
	hasGrown  bool
	hasWaited bool  // at the end
	end       error // why it has stopped waiting
}

func (g *growingFile) Read(to []byte) (int, error) {
	for {
		if g.end = g.look(); g.end != nil {
			return 0, g.end
		}
		if n, err := g.file.ReadAt(to, g.offset); n > 0 {
			g.offset += int64(n)
			g.tail = append(g.tail[:0], to[max(n-tailBytes, 0):n]...)
			return n, nil
		} else if err != io.EOF { //nolint:errorlint // ReadAt returns it bare
			return 0, err
		}
		g.hasWaited = true
		if g.end = g.wait(); g.end != nil {
			return 0, g.end
		}
	}
}

// look notes the file's size, and fails if what has been read is no longer there.
func (g *growingFile) look() error {
	info, err := g.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != g.info.Size() {
		g.changed, g.hasGrown = time.Now(), true
	}
	g.info = info
	tail := make([]byte, len(g.tail))
	if n, _ := g.file.ReadAt(tail, g.offset-int64(len(tail))); !bytes.Equal(tail[:n], g.tail) {
		return errReplaced
	}
	return nil
}

func (g *growingFile) wait() error {
	if named, err := os.Stat(g.file.Name()); err == nil && !os.SameFile(named, g.info) {
		return errReplaced
	}
	if time.Since(g.changed) > g.patience {
		return errNotGrowing
	}
	select {
	case <-g.ctx.Done():
		return g.ctx.Err()
	case <-time.After(growthPollInterval):
		return nil
	}
}

func (g *growingFile) Close() error { return g.file.Close() }

// endsWithWholePES reports whether MPEG-TS ends in a packet with stuffing, as the last one of a frame has.
func (g *growingFile) endsWithWholePES() bool {
	const sync, hasAdaptation = 0x47, 0x20
	var packet [6]byte
	_, err := g.file.ReadAt(packet[:], g.offset-TSPacketBytes)
	isStuffed := packet[3]&hasAdaptation != 0 && (packet[4] == 0 || packet[5] == 0 || packet[4] > 7)
	return err == nil && packet[0] == sync && isStuffed
}
