package client

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	heartbeat = time.Second
	// A daemon that has not answered for so long is taken to have died.
	maxFlowSilence = 10 * time.Minute
	// A file goes on without a reader that is away for so long. If it then stays silent, it has ended meanwhile.
	maxAbsence, maxSilenceAfter = 15 * time.Second, 10 * time.Second
	maxFlows                    = 1 << 16
	// After so many answers in a row whose bodies had expired, the reader is taken to be unable to fetch them.
	maxExpired = 16
	// All files together may be so many bytes ahead of the reader, which keeps a server from cutting it off.
	aheadBytes         = 32 << 20
	minAhead, maxAhead = 2, 1024
	sharedAhead        = 3 // each holds a slot
	queueAhead         = 8 // another member may be free sooner
)

// flow is one run of a file on one subject.
type flow struct {
	address, subject string
	*position
	window      int
	waiting     int    // in the backlog
	room        int    // as last reported
	seen        uint64 // follows the highest seq that has come, in order or not
	expired     int    // answers, since the last body that it got
	isAnswered  bool   // the daemon gets our reports
	isRepairing bool   // it asks for what it has missed, and wants nothing new
	wasAway     bool   // the reader was, for longer than a file waits
	joined      time.Time
	received    time.Time // the last message that was not asked for
	heard       time.Time // that, or an answer
}

// mayAsk is false for a reader whose reports go unheard, as without the permission to publish.
func (f *flow) mayAsk() bool { return f.isAnswered || time.Since(f.joined) < 2*heartbeat }

func (f *flow) isIdle() bool { return time.Since(f.received) >= heartbeat }

// flows sends a reader's reports to the files that wait for it.
type flows struct {
	conn                 *nats.Conn
	reader, queue, inbox string
	known                map[string]*flow
	beaten, reported     time.Time // the last heartbeat, and the last that was sent
}

// join returns the flow at an address, to which it reports from now on, or nil if that is none.
func (fs *flows) join(address, subject string, at *position) *flow {
	if fs.known[address] == nil && wire.IsFlowOf(address, subject) && len(fs.known) < maxFlows {
		now := time.Now()
		f := &flow{address: address, subject: subject, position: at, window: minAhead}
		f.joined, f.received, f.heard = now, now, now
		fs.known[address] = f
		fs.ask(f)
	}
	return fs.known[address]
}

// decline answers a call, so that the file does not wait for an answer.
func (fs *flows) decline(address, subject string) {
	if wire.IsFlowOf(address, subject) {
		fs.send(address, "", wire.Report{Reader: fs.reader, Leave: true})
	}
}

func (fs *flows) sizeWindow(f *flow, e *entry) {
	most := maxAhead
	if wire.HasSlot(e.Header.Get(wire.HeaderBody)) {
		most = sharedAhead
	} else if fs.queue != "" {
		most = queueAhead
	}
	f.window = min(max(aheadBytes/(len(fs.known)*e.size+1), minAhead), most)
}

func (fs *flows) noteTaken(f *flow) {
	f.waiting--
	if f.room <= f.window/2 && fs.known[f.address] == f {
		fs.tell(f)
	}
}

func (fs *flows) report(f *flow) wire.Report {
	f.room = max(f.window-f.waiting, 0)
	if f.isRepairing {
		f.room = 0
	}
	return wire.Report{Reader: fs.reader, Queue: fs.queue, Next: f.next, Room: f.room}
}

func (fs *flows) tell(f *flow) { fs.send(f.address, "", fs.report(f)) }

// ask has the daemon answer: with the first message that is missing here, if there is one.
func (fs *flows) ask(f *flow) { fs.send(f.address, fs.inbox, fs.report(f)) }

// send leaves a failure to the next heartbeat.
func (fs *flows) send(address, reply string, report wire.Report) {
	if fs.conn.IsConnected() {
		text, _ := json.Marshal(report) // strings and integers always encode
		_ = fs.conn.PublishMsg(&nats.Msg{Subject: address, Reply: reply, Data: text})
	}
}

// beat returns the subjects whose files have ended while the reader was away.
func (fs *flows) beat() (abandoned []string) {
	now, isConnected := time.Now(), fs.conn.IsConnected()
	isAwake := isConnected || now.Sub(fs.beaten) >= maxAbsence // a thawed reader may have no server left
	isBack := isAwake && now.Sub(fs.reported) >= maxAbsence
	fs.beaten = now
	if isAwake {
		fs.reported = now
	}
	for address, f := range fs.known {
		f.wasAway = f.wasAway || isBack
		switch silence := now.Sub(f.heard); {
		case isBack || !isConnected && !f.wasAway:
			f.heard = now
		case f.wasAway && silence > maxSilenceAfter:
			delete(fs.known, address)
			if !fs.hasSuccessor(f) {
				abandoned = append(abandoned, f.subject)
			}
		case silence > maxFlowSilence:
			delete(fs.known, address)
		case f.isIdle() || f.isRepairing || !f.isAnswered:
			fs.ask(f)
		default:
			fs.tell(f)
		}
	}
	return abandoned
}

func (fs *flows) hasSuccessor(f *flow) bool {
	for _, other := range fs.known {
		if other.subject == f.subject && other.joined.After(f.joined) {
			return true
		}
	}
	return false
}

func (fs *flows) leave() {
	for address, f := range fs.known {
		report := fs.report(f)
		report.Leave = true
		fs.send(address, "", report)
	}
	clear(fs.known)
}
