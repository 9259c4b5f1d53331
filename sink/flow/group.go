package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/wire"
)

// group is who must get each message once: a queue group, or a reader on its own.
type group struct {
	isQueue bool
	readers map[string]*reader
	owed    []debt // the oldest first
}

type groupName struct{ queue, reader string }

func groupOf(report wire.Report) groupName {
	if report.Queue != "" {
		return groupName{queue: report.Queue}
	}
	return groupName{reader: report.Reader}
}

// debt is a message that a group has not confirmed.
type debt struct {
	seq  uint64
	sent time.Duration
}

type reader struct {
	room           int
	heard, hadRoom time.Duration
	isStuck        bool // its lack of room holds up nobody any longer
}

func (g *group) note(report wire.Report, now time.Duration) {
	if !g.isQueue {
		g.owed = slices.DeleteFunc(g.owed, func(d debt) bool { return d.seq < report.Next })
	} else if report.Next > 0 {
		g.confirm(report.Next - 1)
	}
	if report.Leave {
		delete(g.readers, report.Reader)
		return
	}
	r := g.readers[report.Reader]
	if r == nil {
		r = &reader{hadRoom: now}
		g.readers[report.Reader] = r
	}
	if r.room > 0 || report.Room > 0 {
		r.hadRoom, r.isStuck = now, false
	}
	r.room, r.heard = report.Room, now
}

func (g *group) confirm(seq uint64) {
	g.owed = slices.DeleteFunc(g.owed, func(d debt) bool { return d.seq == seq })
}

// hasRoom asks that of every reader, since the server chooses which of them gets a message.
func (g *group) hasRoom() bool {
	for _, r := range g.readers {
		if !r.isStuck && len(g.owed) >= r.room {
			return false
		}
	}
	return true
}

// takeMissed returns the message to send again. A queue group's may still be on its way to another of its readers.
func (g *group) takeMissed(now, patience time.Duration) (seq uint64, found bool) {
	for i, d := range g.owed {
		if !g.isQueue || now-d.sent >= patience {
			g.owed[i].sent = now
			return d.seq, true
		}
	}
	return 0, false
}

// giveUp stops waiting for the readers that have outlasted its patience, and returns the cause for each.
func (g *group) giveUp(now time.Duration, patience Patience) (causes []string) {
	for id, r := range g.readers {
		switch {
		case now-r.heard >= patience.Silence:
			delete(g.readers, id)
			causes = append(causes, fmt.Sprint("it has been silent for ", patience.Silence))
		case r.room == 0 && !r.isStuck && now-r.hadRoom >= patience.Full:
			r.isStuck = true
			causes = append(causes, fmt.Sprint("it has taken no message for ", patience.Full))
		}
	}
	return causes
}
