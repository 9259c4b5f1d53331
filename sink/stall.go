package sink

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/status"
)

// A server stops reading from a connection for a while after each message that goes to a subscriber who is far
// behind, and whatever else is on that connection waits too. So a subject that is held up gets a connection of its own.

const (
	// A receipt that takes so much longer than usual is slow, or late. New servers pause for a few milliseconds,
	// which add up on a shared connection, and old ones for 100 or more.
	slowAfter, lateAfter = 20 * time.Millisecond, 80 * time.Millisecond
	// inARow tells a stall from a hiccup of the host.
	inARow      = 3
	stallMemory = 5 * time.Second
	fullMemory  = 10 * time.Minute
	stallAdvice = "A subscriber has stopped reading, or else the network is too slow. " +
		"Set no_fast_producer_stall: true on the server, or before nats-server 2.10.26 set write_deadline: 1s"
)

// stalls is what the server has held up of late.
type stalls struct {
	// pausesLong says that the server's pauses would cost the other subjects frames before they could move away.
	pausesLong atomic.Bool

	dialing sync.Mutex
	// full is when the server last had no room for another connection. Those that it has are then left to its clients.
	full atomic.Pointer[time.Time]

	mutex    sync.Mutex
	subjects map[string]time.Time
	warnings rate.Sometimes
}

func (s *stalls) noteServer(conn *nats.Conn) {
	s.full.Store(nil)
	version := make([]int, 3)
	_, err := fmt.Sscanf(conn.ConnectedServerVersion(), "%d.%d.%d", &version[0], &version[1], &version[2])
	s.pausesLong.Store(err == nil && slices.Compare(version, []int{2, 10, 26}) < 0)
}

func (s *stalls) isServerFull() bool {
	full := s.full.Load()
	return full != nil && time.Since(*full) < fullMemory
}

func (s *stalls) note(subject string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.subjects == nil {
		s.subjects, s.warnings.Interval = map[string]time.Time{}, time.Minute
	}
	s.subjects[subject] = time.Now()
	s.warnings.Do(func() { slog.Warn("the NATS server holds up messages", "of", subject, "advice", stallAdvice) })
}

func (s *stalls) problems() []status.Finding {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.subjects, func(_ string, last time.Time) bool { return time.Since(last) > stallMemory })
	if len(s.subjects) == 0 {
		return nil
	}
	subjects := natsconn.List(slices.Collect(maps.Keys(s.subjects)))
	return []status.Finding{diagnosis.NATSHeldUp.Of(fmt.Sprintf("the NATS server holds up %s. %s", subjects, stallAdvice))}
}

// timing is how long a subject's receipts take.
type timing struct {
	usual      time.Duration // the least, or 0 before the first
	slow, late int           // in a row
	lastSlow   time.Time
}

func (t *timing) isLate(took time.Duration) bool { return t.usual > 0 && took > t.usual+lateAfter }

func (s *sender) noteDelay(took time.Duration) {
	if s.usual == 0 || took < s.usual {
		s.usual = took
	}
	s.slow++
	s.late++
	if took <= s.usual+slowAfter {
		s.slow = 0
	}
	if s.slow == 0 || !s.isLate(took) {
		s.late = 0
	}
	if s.slow >= inARow {
		s.lastSlow = time.Now()
		s.openLane()
	}
	if s.late >= inARow {
		s.stalls.note(s.subject)
	}
}

// lane is a connection that carries one subject.
type lane struct {
	conn    *natsconn.Conn
	outages uint64 // of the shared connection, before it
	opened  time.Time
}

func (l *lane) close() {
	if l != nil {
		flush(l.conn.Conn, maxSilence)
		l.conn.Close()
	}
}

// route returns the connection for the next message.
func (s *sender) route() *natsconn.Conn {
	own, pausesLong := s.lane.Load(), s.stalls.pausesLong.Load()
	if own == nil {
		if pausesLong {
			s.openLane()
		}
		return s.conn
	}
	isNeeded := pausesLong || time.Since(s.lastSlow) < maxIdle || time.Since(own.opened) < maxIdle
	if isNeeded && !s.stalls.isServerFull() && own.outages == s.pulse.outages.Load() && !own.conn.IsClosed() {
		return own.conn
	}
	go s.lane.Swap(nil).close()
	return s.conn
}

// openLane does not wait. Without a lane, the shared connection serves.
func (s *sender) openLane() {
	if s.stalls.isServerFull() || s.lane.Load() != nil || s.opening.Swap(true) {
		return
	}
	go func() {
		defer s.opening.Store(false)
		s.stalls.dialing.Lock()
		defer s.stalls.dialing.Unlock()
		if !s.Connected() || s.stalls.isServerFull() {
			return
		}
		outages := s.pulse.outages.Load()
		conn, err := s.dialLane()
		if err == nil {
			s.lane.Swap(&lane{conn, outages, time.Now()}).close()
		} else if s.Connected() && outages == s.pulse.outages.Load() {
			s.stalls.full.Store(new(time.Now()))
			slog.Warn("NATS takes no more connections, so all subjects share one; raise its max_connections", "cause", err)
		}
		if s.conn.IsClosed() {
			s.lane.Swap(nil).close()
		}
	}()
}

// dialLane never takes the server's last connection.
func (s *sender) dialLane() (*natsconn.Conn, error) {
	spare, err := s.conn.Clone("streamd spare")
	if err != nil {
		return nil, err
	}
	defer spare.Close()
	return s.conn.Clone("streamd " + s.subject)
}
