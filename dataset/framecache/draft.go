package framecache

import (
	"cmp"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errTaken = errors.New("another is filling the chunk")

// Draft is a chunk that is being written, for one goroutine. Its file has its full size from the start, which
// reserves the room, and is locked, which keeps others from doing the same work.
type Draft struct {
	store    *Store
	path     string   // without a suffix
	file     *os.File // nil once it has ended
	header   header
	frames   int // that are still to come
	reserved int64
}

// Create starts a chunk of so many frames, whose records are expected to be of a length. Keep or Drop must follow.
// The draft is nil if there is no room, and also if another is filling that chunk.
func (s *Store) Create(key Key, number, frames, length int) (d *Draft, hasRoom bool) {
	d = &Draft{store: s, path: s.pathOf(key, number), header: header{Key: key, Chunk: uint64(number)}, frames: frames}
	if err := d.reserve(int64(headerBytes) + int64(frames)*int64(length)); err != nil {
		return nil, errors.Is(err, errTaken)
	}
	return d, true
}

// reserve gives the file a size, or drops it.
func (d *Draft) reserve(size int64) error {
	err := d.store.change(func(l *ledger) error {
		more := cost(size)
		if d.file != nil {
			more -= cost(d.reserved)
		}
		if err := d.store.makeRoom(l, more); err != nil {
			return err
		}
		return l.record(func() error {
			if err := d.open(); err != nil {
				return err
			}
			return d.file.Truncate(size)
		}, d.path+fillingSuffix)
	})
	d.reserved = size
	if err != nil {
		d.Drop()
	}
	return err
}

func (d *Draft) open() error {
	if d.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o777); err != nil {
		return err
	}
	file, err := openToWrite(d.path + fillingSuffix)
	if err != nil {
		return err
	}
	if err := lock(file, unix.LOCK_EX); err != nil {
		file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return errTaken
		}
		return err
	}
	d.file = file
	return nil
}

// Add writes a frame's record. Frames ascend, and to go back to one forgets those from there on.
func (d *Draft) Add(frame int, record []byte) {
	if d.file == nil {
		return
	}
	place := frame % ChunkFrames
	for later := place; later < ChunkFrames; later++ {
		if d.header.Records[later].Length > 0 {
			d.header.Records[later].Length = 0
			d.frames++
		}
	}
	offset := d.header.offset(place)
	size := offset + int64(max(d.frames, 1))*int64(len(record))
	if size > d.reserved && d.reserve(size) != nil {
		return
	}
	if d.write(record, offset) {
		d.header.Records[place].Length = uint32(len(record))
		d.header.Records[place].Sum = crc32.Checksum(record, castagnoli)
		d.frames--
	}
}

func (d *Draft) write(data []byte, offset int64) bool {
	written, err := d.file.WriteAt(data, offset)
	d.store.written.Add(int64(written))
	if err != nil {
		d.end(nil, err)
	}
	return err == nil
}

// Keep makes it the chunk, in the place of any before it.
func (d *Draft) Keep() {
	if d.file == nil || !d.write(d.header.encode(), 0) {
		return
	}
	d.end(func() error {
		if err := d.file.Truncate(d.header.offset(ChunkFrames)); err != nil {
			return err
		}
		return os.Rename(d.path+fillingSuffix, d.path+chunkSuffix)
	}, nil)
}

// Drop gives its room back, unless it has been kept.
func (d *Draft) Drop() {
	if d.file != nil {
		d.end(nil, nil)
	}
}

// end removes the file, unless there is a way to keep it and that works.
func (d *Draft) end(keep func() error, cause error) {
	s, filling := d.store, d.path+fillingSuffix
	s.mutex.Lock()
	defer s.mutex.Unlock()
	err := s.withLedger(func(l *ledger) (err error) {
		if keep != nil && isAt(d.file, filling) { // after the folder was deleted, the name may be another's
			err = l.record(keep, filling, d.path+chunkSuffix)
		}
		if isAt(d.file, filling) {
			err = cmp.Or(err, l.remove(filling))
		}
		return err
	})
	if isAt(d.file, filling) { // the ledger is then too high, until the next sweep
		_ = os.Remove(filling)
	}
	d.file.Close()
	d.file = nil
	if isDeletion(err) {
		err = nil
	}
	s.report(cmp.Or(cause, err))
}
