package shm

import (
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// probeEvery is about how many bodies there are to each probe.
	probeEvery = 11
	// goneAfter is how long nobody must have come for a body, for the readers to count as gone.
	goneAfter = 5 * time.Second
	// firstTrial is how long a depth is kept before the ring tries to do with less. That costs a reader who is still
	// late a frame or two, so each wait is four times the last.
	firstTrial = 5 * time.Minute
)

// readers is what a ring has learned about those who read it.
type readers struct {
	path string
	most int

	exist  bool
	seen   time.Time
	asked  time.Time // the kernel, whether the file was opened
	unread int       // bodies since they were seen. A camera that is silent says nothing about its readers
	// depth is how many of the newest bodies they may still come for.
	depth     int
	isBlind   bool         // nothing can be learned, so they may come for any
	fetched   atomic.Int64 // the depth that fetches have needed since the last look
	lastProbe uint64       // its take, or 0 if one is due
	trialAt   time.Time
	trialWait time.Duration
}

func (r *readers) start(path string, most int) {
	r.path, r.most = path, most
	r.forget()
	if most > 1 {
		wasOpened(path)
	}
}

func (r *readers) forget() { r.exist, r.depth, r.lastProbe, r.trialWait = false, 1, 0, firstTrial }

// assumeLate ends all learning.
func (r *readers) assumeLate() { r.path, r.depth = "", r.most }

// look finds out whether there are any, and lets go of a depth that may no longer be needed.
func (r *readers) look(now time.Time) {
	if r.path == "" || r.most == 1 {
		return
	}
	if needed := int(r.fetched.Swap(0)); needed > 0 {
		r.exist, r.seen, r.unread = true, now, 0
		if needed >= r.depth {
			r.keep(needed, now)
		}
	}
	if now.Sub(r.seen) >= time.Second && now.Sub(r.asked) >= grace/2 {
		r.asked = now
		if wasOpened(r.path) {
			r.exist, r.seen, r.unread = true, now, 0
		}
	}
	switch {
	case now.Sub(r.seen) >= goneAfter && r.unread >= probeEvery:
		r.forget()
	case r.isBlind && r.exist:
		r.depth = r.most
	case r.depth > 1 && now.After(r.trialAt):
		r.depth, r.lastProbe = 1, 0
		r.trialWait *= 4
	}
}

// noteLate is for a body that was missed once so many later ones had been begun.
func (r *readers) noteLate(later int, now time.Time) {
	r.keep(max(later, r.depth)+1, now)
	r.lastProbe = 0 // to see at once whether that is enough
}

func (r *readers) keep(depth int, now time.Time) {
	r.depth, r.trialAt = min(depth, r.most), now.Add(r.trialWait)
}

// isProbeDue spaces them unevenly. Or else a reader who is late by just that space would look for each while the next
// lies in its slot, and never be noticed.
func (r *readers) isProbeDue(take uint64) bool {
	space := probeEvery*(1+r.depth/probeEvery*2) + bits.OnesCount64(r.lastProbe)%2
	return r.lastProbe == 0 || take-r.lastProbe >= uint64(space)
}

// wantsProbe is called once for each take.
func (r *readers) wantsProbe(take uint64) bool {
	r.unread++
	if !r.exist || r.depth == r.most || !r.isProbeDue(take) {
		return false
	}
	r.lastProbe = take
	return true
}

// watcher is one for the process, since a user may have only a few. Without it, every watch fails.
var watcher = sync.OnceValue(func() int {
	descriptor, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return descriptor
})

// wasOpened reports whether a file may have been opened since the last call, as it is by a reader for each body.
// A watch ends with its first event, so one that is still there has seen none.
func wasOpened(path string) bool {
	_, err := unix.InotifyAddWatch(watcher(), path, unix.IN_OPEN|unix.IN_ONESHOT|unix.IN_MASK_CREATE)
	if errors.Is(err, unix.EEXIST) {
		return false
	}
	var events [256]byte
	_, _ = unix.Read(watcher(), events[:]) // only to keep the queue short
	return true
}
