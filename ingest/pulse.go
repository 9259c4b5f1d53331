package ingest

import (
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

// leastSilence is how long any source may send nothing before it counts as silent.
const leastSilence = 5 * time.Second

// Pulse tells other goroutines how long a remote source has kept us waiting. So a silence can be shown well before
// a timeout ends the connection. A nil Pulse notes nothing.
type Pulse struct {
	mutex   sync.Mutex
	since   time.Time     // of the wait for a packet, during one
	allowed time.Duration // for a wait
	period  time.Duration // from frame to frame, as the source states it
}

// Silence returns how long the source has been waited for, and whether that is longer than it is known to take.
func (p *Pulse) Silence(now time.Time) (waited time.Duration, isSilent bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.since.IsZero() {
		return 0, false
	}
	waited = now.Sub(p.since)
	return waited, waited > max(leastSilence, p.allowed)
}

// Period returns the time between two frames, as the source states it.
func (p *Pulse) Period() (period time.Duration) {
	p.update(func() { period = p.period })
	return period
}

func (p *Pulse) update(change func()) {
	if p != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		change()
	}
}

// connect begins a connection, which knows nothing yet of how its packets come.
func (p *Pulse) connect(stallTimeout time.Duration) {
	p.update(func() { p.allowed = stallTimeout / 2 })
}

// open takes what a track says of its packets. A playlist's come a segment at a time.
func (p *Pulse) open(track *av.Track, stallTimeout time.Duration) {
	period := time.Duration(track.Period())
	p.update(func() { p.period = period })
	p.expect(period)
	if track.Playlist {
		p.expect(stallTimeout)
	}
}

// expect allows for packets that are so far apart.
func (p *Pulse) expect(gap time.Duration) {
	p.update(func() { p.allowed = max(p.allowed, gap*3/2) })
}

// await begins a wait, unless one is under way.
func (p *Pulse) await(now time.Time) {
	p.update(func() {
		if p.since.IsZero() {
			p.since = now
		}
	})
}

// rest ends a wait, and returns how long it was.
func (p *Pulse) rest(now time.Time) (waited time.Duration) {
	p.update(func() {
		if !p.since.IsZero() {
			waited = now.Sub(p.since)
		}
		p.since = time.Time{}
	})
	return waited
}
