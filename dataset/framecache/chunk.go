package framecache

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"

	"golang.org/x/sys/unix"
)

// ChunkFrames is how many of a video's frames belong to one file, which may have any of them.
const ChunkFrames = 32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header starts a file, and is followed by its own checksum. Then come the frames' records, in order.
type header struct {
	Key     Key
	Chunk   uint64
	Records [ChunkFrames]struct{ Length, Sum uint32 } // a frame that is not there has no length
}

const headerBytes = len(Key{}) + 8 + 8*ChunkFrames + crc32.Size

func (h *header) encode() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, h) // its size is fixed
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// offset returns where a record starts, or the file's size for ChunkFrames.
func (h *header) offset(place int) int64 {
	offset := int64(headerBytes)
	for _, record := range h.Records[:place] {
		offset += int64(record.Length)
	}
	return offset
}

// Chunk is a file that is open for reading. It is read and not mapped, so its end can be cut off with no signal.
// A nil Chunk has no frames.
type Chunk struct {
	store  *Store
	file   *os.File
	header header
}

// Open returns the chunk with a number, or nil.
func (s *Store) Open(key Key, number int) *Chunk {
	file, err := os.OpenFile(s.pathOf(key, number)+chunkSuffix, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	c := &Chunk{store: s, file: file}
	if !c.readHeader() || c.header.Key != key || c.header.Chunk != uint64(number) {
		c.discard()
		c.Close()
		return nil
	}
	return c
}

func (c *Chunk) readHeader() bool {
	data := make([]byte, headerBytes)
	if _, err := c.file.ReadAt(data, 0); err != nil {
		return false
	}
	_, _ = binary.Decode(data, binary.LittleEndian, &c.header) // all of it is there
	info, err := c.file.Stat()
	return err == nil && bytes.Equal(data, c.header.encode()) && info.Size() == c.header.offset(ChunkFrames)
}

// discard removes a damaged file, which would otherwise keep its room for as long as it is claimed.
func (c *Chunk) discard() {
	c.header = header{}
	_ = c.store.change(func(l *ledger) error {
		if !isAt(c.file, c.file.Name()) {
			return nil
		}
		return l.remove(c.file.Name())
	})
}

// Length returns the bytes of the record of one of the chunk's frames, or 0 if it is not there.
func (c *Chunk) Length(frame int) int {
	if c == nil {
		return 0
	}
	return int(c.header.Records[frame%ChunkFrames].Length)
}

// Read fills a record of that length, and reports whether it is as it was written.
func (c *Chunk) Read(frame int, record []byte) bool {
	place := frame % ChunkFrames
	_, err := c.file.ReadAt(record, c.header.offset(place))
	if err != nil || crc32.Checksum(record, castagnoli) != c.header.Records[place].Sum {
		c.discard()
		return false
	}
	c.store.read.Add(int64(len(record)))
	return true
}

// Close closes the file.
func (c *Chunk) Close() {
	if c != nil {
		c.file.Close()
	}
}
