package ingest

import (
	"sync"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	// suspectRelapses keeps one loss in a long GOP from looking like a camera that never gives clean pictures.
	suspectRelapses = 3
	// suspectFrames are enough without those, for a camera that never recovers.
	suspectFrames = 100
	// soundFrames in a row make earlier damage irrelevant.
	soundFrames = 100
)

// score counts a connection's frames from its first clean one.
type score struct{ whole, damaged int64 }

func (s score) since(earlier score) score {
	return score{s.whole - earlier.whole, s.damaged - earlier.damaged}
}

func (s score) frames() int64 { return s.whole + s.damaged }

func (s score) isMostlyDamaged() bool { return s.damaged > s.whole }

// share returns how many of the frames are whole, and 0 if there are none.
func (s score) share() float64 { return float64(s.whole) / float64(max(s.frames(), 1)) }

// tally keeps a connection's score, for other goroutines to watch. A nil one counts nothing.
type tally struct {
	begun   chan struct{} // closed at the first clean picture
	suspect chan bool     // hears whenever most frames have been damaged, and whether that was in several GOPs

	mutex    sync.Mutex
	total    score
	judged   score // the total when the damage was last weighed
	relapses int   // since then
	inARow   int64 // whole frames

	packets   int  // up to the first keyframe or damage
	hasWaited bool // one of those has come
}

func newTally() *tally { return &tally{begun: make(chan struct{}), suspect: make(chan bool, 1)} }

func (t *tally) score() score {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.total
}

func (t *tally) addPacket(p *av.Packet) {
	if t == nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.hasWaited {
		t.packets++
		t.hasWaited = p.CanStart() || p.IsDamaged() && t.packets > 1 // a camera may be joined amid a frame
	}
}

func (t *tally) hasPackets() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.packets > 0
}

// packetsBeforeKeyframe stops growing at the first keyframe, or at damage.
func (t *tally) packetsBeforeKeyframe() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.packets - 1
}

func (t *tally) add(frames int64, areDamaged bool) {
	if t == nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch {
	case !areDamaged:
		t.addWhole(frames)
	case t.total.whole > 0: // every camera is joined between keyframes
		t.addDamaged(frames)
	}
}

func (t *tally) addWhole(frames int64) {
	if t.total.whole == 0 {
		close(t.begun)
	}
	t.total.whole += frames
	t.inARow += frames
	if t.inARow >= soundFrames {
		t.judged, t.relapses = t.total, 0
	}
}

func (t *tally) addDamaged(frames int64) {
	t.total.damaged += frames
	if t.inARow > 0 {
		t.inARow = 0
		t.relapses++
	}
	recent, recurs := t.total.since(t.judged), t.relapses >= suspectRelapses
	if !recent.isMostlyDamaged() || !recurs && recent.damaged < suspectFrames {
		return
	}
	t.judged, t.relapses = t.total, 0
	select {
	case t.suspect <- recurs:
	default:
	}
}
