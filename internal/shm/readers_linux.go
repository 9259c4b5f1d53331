package shm

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// probeEvery is about how many bodies there are to each probe.
	probeEvery = 11
	// goneAfter is how long nobody must have come for a body, for the readers to count as gone. One that is still
	// subscribed has only paused.
	goneAfter = 5 * time.Second
	// missMemory is how long a miss counts, if every reader takes only the newest body and so was late by accident.
	missMemory = 5 * time.Minute
)

// readers is what a ring has learned about those who read it.
type readers struct {
	path string
	most int

	// Other goroutines write these.
	subscribers atomic.Int64 // to the last body, as NoteSent has them
	sent        atomic.Int64 // bodies that went to some, since the last take
	fetched     atomic.Int64 // the depth that fetches have needed since the last look

	known      int // the subscribers at the last look
	exist      bool
	isPresumed bool // none has come for a body since the subscribers changed
	hasCome    bool // one of them has, since the last take
	seen       time.Time
	asked      time.Time // the kernel, whether the file was opened
	unread     int       // bodies since they were seen. A camera that is silent says nothing about its readers
	isBlind    bool      // nothing can be learned, so they may come for any

	behind           int // by how many bodies a subscriber may be
	missing, fetches need
	lastProbe        uint64 // its take, or 0 if one is due
}

// need is a depth that readers have shown, and when.
type need struct {
	depth int
	at    time.Time
}

func (r *readers) start(path string, most int) {
	r.path, r.most = path, most
	if most > 1 {
		_, _ = wasOpened(path) // which starts the watch
	}
}

// assumeLate ends all learning.
func (r *readers) assumeLate() { r.path = "" }

// isUnknowable is true of several subscribers too, since the quickest hides the others until they have missed a body.
func (r *readers) isUnknowable() bool { return r.path == "" || r.exist && (r.isBlind || r.known > 1) }

// depth returns how many of the newest bodies they may still come for.
func (r *readers) depth() int {
	if r.isUnknowable() {
		return r.most
	}
	depth := r.behind + 1
	if r.behind > 0 {
		depth++ // one that has opened the file may not have its lock yet
	}
	return min(max(depth, r.missing.depth, r.fetches.depth), r.most)
}

// look finds out whether there are any.
func (r *readers) look(now time.Time) {
	if r.path == "" || r.most == 1 {
		return
	}
	r.lookAtSubscribers(now)
	if needed := int(r.fetched.Swap(0)); needed > 0 {
		r.noteFetch(needed, now)
	}
	if r.known > 0 || now.Sub(r.seen) >= time.Second && now.Sub(r.asked) >= grace/2 {
		r.asked = now
		opened, err := wasOpened(r.path)
		if err != nil && r.known > 0 {
			r.isBlind = true
		}
		if opened {
			r.noteVisit(now)
		}
	}
	mayBeGone := r.known == 0 || r.isPresumed
	if mayBeGone && now.Sub(r.seen) >= goneAfter && r.unread >= max(probeEvery, r.most) {
		r.forget()
	}
}

func (r *readers) lookAtSubscribers(now time.Time) {
	count := int(r.subscribers.Load())
	switch {
	case count > r.known:
		r.exist, r.isPresumed = true, true
		r.seen, r.unread = now, 0
		// Its first visit may be only to map the file, so it counts as late until a probe shows otherwise.
		r.behind, r.lastProbe = r.most, 0
	case count > 0 && count < r.known:
		r.isPresumed = true
	case count == 0 && r.isPresumed:
		r.forget()
	case count == 0 && now.Sub(r.missing.at) >= missMemory:
		r.missing.depth = 0
	}
	r.known = count
}

func (r *readers) noteVisit(now time.Time) {
	if !r.exist && r.known > 0 { // it has begun late, with any backlog
		r.behind = r.most
	}
	r.exist, r.isPresumed, r.hasCome = true, false, true
	r.seen, r.unread = now, 0
}

func (r *readers) noteFetch(needed int, now time.Time) {
	r.noteVisit(now)
	r.behind = min(r.behind, max(needed-fetchMargin, 0))
	if needed >= r.fetches.depth || now.Sub(r.fetches.at) >= missMemory {
		r.fetches = need{needed, now}
	}
}

// noteMiss is for a body that was looked for in vain, once so many later ones had been begun.
func (r *readers) noteMiss(later int, now time.Time) {
	r.missing = need{max(later, r.missing.depth, 1) + 1, now}
	r.lastProbe = 0 // to see at once whether that is enough
}

func (r *readers) forget() {
	r.exist, r.isPresumed = false, false
	r.behind, r.missing, r.fetches, r.lastProbe = 0, need{}, need{}, 0
}

// countUnread is called before each take. A subscriber falls behind by each body that it lets pass with no visit, so
// the ring grows before it has missed any.
func (r *readers) countUnread() {
	r.unread++
	passed := int(r.sent.Swap(0))
	if r.hasCome {
		passed--
	}
	r.hasCome = false
	if r.exist && passed > 0 {
		r.behind = min(r.behind+passed, r.most)
		r.lastProbe = 0 // to see at once whether it has caught up
	}
}

// isProbeDue spaces them unevenly. Or else a reader who is late by just that space would look for each while the next
// lies in its slot, and never be noticed.
func (r *readers) isProbeDue(take uint64) bool {
	space := probeEvery*(1+r.depth()/probeEvery*2) + bits.OnesCount64(r.lastProbe)%2
	return r.lastProbe == 0 || take-r.lastProbe >= uint64(space)
}

// wantsProbe is called once for each take.
func (r *readers) wantsProbe(take uint64) bool {
	if !r.exist || r.isUnknowable() || r.missing.depth >= r.most || !r.isProbeDue(take) {
		return false
	}
	r.lastProbe = take
	return true
}

// NoteSent tells the ring how many subscribers a body has gone to. Leave them out if all are known to take only the
// newest. Any goroutine may call it.
func (r *Ring) NoteSent(subscribers int) {
	r.readers.subscribers.Store(int64(subscribers))
	if subscribers > 0 {
		r.readers.sent.Add(1)
	}
}

// fetchMargin counts the fetched body itself, and the next, which may be being written already.
const fetchMargin = 2

// NoteFetch tells the ring that a reader has asked over NATS for the body of a generation, in time or not.
// Any goroutine may call it.
func (r *Ring) NoteFetch(generation uint64) {
	needed := int64(r.file.generation.Load()-generation) + fetchMargin
	if needed > r.readers.fetched.Load() {
		r.readers.fetched.Store(needed)
	}
}
