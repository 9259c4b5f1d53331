package av

/*
#include <stdlib.h>
#include <libavformat/avformat.h>

// Go cannot read a bit field.
static int streamd_entry_size(const AVIndexEntry *entry) { return entry->size; }
*/
import "C"

import (
	"errors"
	"io"
	"slices"
	"unsafe"

	"github.com/asticode/go-astiav"
)

const readerBufferBytes = 32 << 10

// reader stands in for FFmpeg's own reading of a file.
type reader struct {
	context *astiav.IOContext
	source  io.ReadCloser
	failure error // FFmpeg is told only that the file has ended
}

// ReadFrom has Open read from source, which the container closes. An *io.SectionReader's methods let it seek.
func (c *Container) ReadFrom(source io.ReadCloser) (err error) {
	r := &c.reader
	r.source = source
	var seek astiav.IOContextSeekFunc
	if file, canSeek := source.(sizedSeeker); canSeek {
		seek = func(offset int64, whence int) (int64, error) {
			if whence&C.AVSEEK_SIZE != 0 {
				return file.Size(), nil
			}
			return file.Seek(offset, whence&^C.AVSEEK_FORCE)
		}
	}
	r.context, err = astiav.AllocIOContext(readerBufferBytes, false, r.read, seek, nil)
	return err
}

type sizedSeeker interface {
	io.Seeker
	Size() int64
}

func (r *reader) read(to []byte) (int, error) {
	if r.failure != nil {
		return 0, io.EOF
	}
	n, err := r.source.Read(to)
	if n > 0 {
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return 0, io.EOF
}

// blame returns the source's own failure, if it has one, in place of what FFmpeg made of it.
func (r *reader) blame(err error) error {
	if err != nil && r.failure != nil {
		return r.failure
	}
	return err
}

func (r *reader) close() {
	if r.context != nil {
		r.context.Free()
	}
	if r.source != nil {
		_ = r.source.Close()
	}
}

// ReadAt reads the container's own bytes. Any demuxer but MP4's loses its place, so only a jump may follow.
func (c *Container) ReadAt(to []byte, offset int64) (int, error) {
	if result := C.avio_seek(c.c().pb, C.int64_t(offset), io.SeekStart); result < 0 {
		return 0, errorOf(C.int(result))
	}
	n := int(C.avio_read(c.c().pb, (*C.uchar)(unsafe.SliceData(to)), C.int(len(to))))
	if n < len(to) {
		return max(n, 0), io.EOF
	}
	return n, nil
}

// IndexedEnd returns where the last packet ends that the container's index lists, or 0.
func (s Stream) IndexedEnd() int64 {
	last := C.avformat_index_get_entry(s.c(), C.avformat_index_get_entries_count(s.c())-1)
	if last == nil {
		return 0
	}
	return int64(last.pos) + int64(entrySize(last))
}

func entrySize(entry *C.AVIndexEntry) int { return int(C.streamd_entry_size(entry)) }

// Sniff returns the name of the demuxer that FFmpeg would choose for a file that begins so, or nothing.
func Sniff(path string, head []byte) string {
	data := C.AVProbeData{filename: C.CString(path), buf_size: C.int(len(head))}
	defer C.free(unsafe.Pointer(data.filename))
	data.buf = (*C.uchar)(C.CBytes(slices.Concat(head, make([]byte, C.AVPROBE_PADDING_SIZE))))
	defer C.free(unsafe.Pointer(data.buf))
	if format := C.av_probe_input_format(&data, 1); format != nil {
		return C.GoString(format.name)
	}
	return ""
}

// IsShort reports whether the packet has fewer bytes than its demuxer made room for.
func (p *Packet) IsShort() bool {
	buffer := p.c().buf
	return buffer != nil && buffer.data == p.c().data && int(buffer.size) > p.Size()+C.AV_INPUT_BUFFER_PADDING_SIZE
}

// IsEncrypted reports whether FFmpeg has lacked the key to a packet.
func (p *Packet) IsEncrypted() bool {
	for _, side := range p.sideData() {
		if side._type == C.AV_PKT_DATA_ENCRYPTION_INFO {
			return true
		}
	}
	return false
}
