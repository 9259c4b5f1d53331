package demux

import (
	"bytes"
	"context"
	"encoding/binary"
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
		"the file is not growing; check its recorder, or if it is finished, remove live: true or add loop: true")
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

// endsWithWholeFrame reports whether the last packet of a stream in MPEG-TS has stuffing, as only a frame's last has.
func (g *growingFile) endsWithWholeFrame(pid int) bool {
	const searched, sync, pidMask, hasAdaptation, stuffing = 1000, 0x47, 0x1fff, 0x20, 0xff
	var packet [TSPacketBytes]byte
	for last, n := g.offset/TSPacketBytes-1, int64(0); n < searched; n++ {
		if _, err := g.file.ReadAt(packet[:], (last-n)*TSPacketBytes); err != nil || packet[0] != sync {
			return false
		}
		if int(binary.BigEndian.Uint16(packet[1:])&pidMask) == pid {
			length, flags := min(int(packet[4]), TSPacketBytes-5), packet[5]
			return packet[3]&hasAdaptation != 0 && (length == 0 || flags == 0 || packet[4+length] == stuffing)
		}
	}
	return false
}
