package wire

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"
)

const (
	// Below minShared, NATS costs less than a file and the message that frees it.
	minShared     = 128 << 10
	maxReplyFiles = 4
	replyOffset   = 4096
	replySuffix   = ".reply.ring"
)

// ReplyFiles leaves a detector's large replies in shared memory, each in a file beside its request's. The zero ReplyFiles is ready for use.
type ReplyFiles struct {
	mutex      sync.Mutex
	idle       []*os.File
	lent       int
	generation uint64
}

// IsAbandoned reports whether the maker of a ring has died. A ring is locked before it has a size, so an empty one may be new.
func IsAbandoned(path string) bool {
	file, err := open(path)
	if err != nil {
		return false
	}
	defer unix.Close(file)
	var status unix.Stat_t
	lock := unix.Flock_t{Type: unix.F_RDLCK, Len: 1}
	return unix.Fstat(file, &status) == nil && status.Size > 0 && unix.FcntlFlock(uintptr(file), unix.F_OFD_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
}

// Put returns a reply's body and retention, which are those of an ordinary answer if it is better sent another way or there is an error.
func (o *ReplyFiles) Put(data []byte, request *nats.Msg) (Body, Retention, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	var beside Place
	if len(data) < minShared || o.lent == maxReplyFiles || request.Header.Get(HeaderBody) != Shared ||
		json.Unmarshal(request.Data, &beside) != nil || unix.Access(beside.Path, unix.R_OK) != nil {
		return Body{Data: data}, Answer, nil
	}
	file, err := o.take(beside.Path)
	if err != nil {
		return Body{Data: data}, Answer, err
	}
	// The generation changes first, so a reader who checks it last never keeps a torn body.
	o.generation++
	_, stampErr := file.WriteAt(binary.LittleEndian.AppendUint64(nil, o.generation), replyOffset-GenerationBytes)
	if _, err := file.WriteAt(data, replyOffset); cmp.Or(stampErr, err) != nil {
		discard(file)
		return Body{Data: data}, Answer, cmp.Or(stampErr, err)
	}
	o.lent++
	return Body{Data: data, Place: &Place{file.Name(), replyOffset, o.generation}, Hold: func(func()) func() {
		return func() {
			o.mutex.Lock()
			defer o.mutex.Unlock()
			o.idle, o.lent = append(o.idle, file), o.lent-1
		}
	}}, Leased, nil
}

func (o *ReplyFiles) take(beside string) (*os.File, error) {
	for len(o.idle) > 0 {
		file := o.idle[len(o.idle)-1]
		if o.idle = o.idle[:len(o.idle)-1]; filepath.Dir(file.Name()) == filepath.Dir(beside) && unix.Access(file.Name(), unix.F_OK) == nil {
			return file, nil
		}
		discard(file)
	}
	return newReplyFile(beside)
}

// newReplyFile lets whoever may read the request's file read this one. It first removes those of detectors that have died.
func newReplyFile(beside string) (*os.File, error) {
	folder := filepath.Dir(beside)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if strings.HasPrefix(entry.Name(), "streamd-") && strings.HasSuffix(path, replySuffix) && IsAbandoned(path) {
			_ = os.Remove(path)
		}
	}
	var like unix.Stat_t
	if err := unix.Stat(beside, &like); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, "streamd-"+rand.Text()+replySuffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	owner := -1
	if os.Geteuid() == 0 {
		owner = int(like.Uid)
	}
	if err = cmp.Or(Lock(int(file.Fd()), unix.F_WRLCK, 0, 1), file.Chown(owner, int(like.Gid)), file.Chmod(os.FileMode(like.Mode&0o660))); err == nil {
		_, err = file.WriteString(RingMagic)
	}
	if err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func discard(file *os.File) { _, _ = os.Remove(file.Name()), file.Close() }

// Close removes the files, once the store of their bodies is closed.
func (o *ReplyFiles) Close() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, file := range o.idle {
		discard(file)
	}
	o.idle = nil
}

var replyBuffers sync.Pool

// copyReply reads a body from another process's file. Were that mapped, its maker could end this process by shortening it.
func copyReply(ref Reference) (body []byte, release func(), err error) {
	var status unix.Stat_t
	if unix.Lstat(ref.Path, &status) != nil || status.Mode&unix.S_IFMT != unix.S_IFREG || status.Size < ref.Offset+int64(ref.Length) {
		return nil, nil, errNoRing
	}
	file, err := os.OpenFile(ref.Path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	magic, generation := make([]byte, len(RingMagic)), make([]byte, GenerationBytes)
	if _, err := file.ReadAt(magic, 0); err != nil || !bytes.Equal(magic, []byte(RingMagic)) {
		return nil, nil, errNoRing
	}
	buffer, _ := replyBuffers.Get().(*[]byte)
	if buffer == nil || len(*buffer) < ref.Length {
		buffer = new(make([]byte, ref.Length))
	}
	body = (*buffer)[:ref.Length]
	_, bodyErr := file.ReadAt(body, ref.Offset)
	if _, err := file.ReadAt(generation, ref.Offset-GenerationBytes); errors.Join(bodyErr, err) != nil || binary.LittleEndian.Uint64(generation) != ref.Generation {
		return nil, nil, ErrExpired
	}
	return body, func() { replyBuffers.Put(buffer) }, nil
}
