package wire

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/shm"
)

const (
	// Below minShared, NATS costs less than a file and the message that frees it.
	minShared     = 128 << 10
	maxReplyFiles = 4
	// maxIdle is how long files are kept with no reply, so that none is left once the daemons have gone.
	maxIdle = time.Second
)

// ReplyFiles leaves a detector's large replies in shared memory, each in a file beside its request's.
// The zero ReplyFiles is ready for use.
type ReplyFiles struct {
	mutex sync.Mutex
	idle  []*shm.File
	lent  int
	timer *time.Timer
}

// Put returns a reply's body and retention. They are an ordinary answer's if that is better, or there is an error.
func (r *ReplyFiles) Put(data []byte, request *nats.Msg) (Body, Retention, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	body := Body{Data: data}
	if len(data) < minShared || r.lent == maxReplyFiles || !HasSlot(request.Header.Get(HeaderBody)) {
		return body, Answer, nil
	}
	var beside shm.Place
	_ = json.Unmarshal(request.Data, &beside) // with no path, nothing is readable
	if !shm.IsReadable(beside.Path) {
		return body, Answer, nil
	}
	file, err := r.take(beside.Path)
	if err != nil {
		return body, Answer, err
	}
	place, err := file.Put(data)
	if err != nil {
		file.Remove()
		return body, Answer, err
	}
	r.lent++
	body.Place = &place
	body.Hold = func(func()) func() { return func() { r.takeBack(file) } }
	return body, Leased, nil
}

func (r *ReplyFiles) take(beside string) (*shm.File, error) {
	for last := len(r.idle) - 1; last >= 0; last-- {
		file := r.idle[last]
		r.idle = r.idle[:last]
		if file.IsBeside(beside) {
			return file, nil
		}
		file.Remove()
	}
	return shm.CreateBeside(beside)
}

func (r *ReplyFiles) takeBack(file *shm.File) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.idle = append(r.idle, file)
	r.lent--
	if r.timer == nil {
		r.timer = time.AfterFunc(maxIdle, r.Close)
	}
	r.timer.Reset(maxIdle)
}

// Close removes the files that hold no reply, which is all once the store of their bodies is closed.
func (r *ReplyFiles) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, file := range r.idle {
		file.Remove()
	}
	r.idle = nil
}
