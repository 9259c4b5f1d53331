package demux

import (
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	// A recording that is joined more than maxLag before its end is played from a keyframe within joinLag of it.
	maxLag, joinLag = 20 * time.Second, 5 * time.Second
	// Until rateSpan of a recording has told its bit rate, more than longBytes count as far from the end.
	rateSpan, longBytes = time.Second, 16 << 20
	// maxGrowthWait is how long the start waits to see whether a long file is being written.
	maxGrowthWait = 2 * time.Second
)

// joining takes a reader to near the end of a long recording. A file that does not grow is played from its start.
type joining struct {
	isOver  bool          // so that a writer's later bursts are played whole
	length  time.Duration // of the packets so far
	lastDTS int64
	passed  int64 // packets, since the last that was played
}

// awaitGrowth keeps the first frames of a long recording from being published as if they were new.
func (j *joining) awaitGrowth(file *growingFile) {
	isInDoubt := !j.isOver && file.info.Size() > longBytes && time.Since(file.info.ModTime()) < file.patience
	for isInDoubt && !file.hasGrown && time.Since(file.changed) < maxGrowthWait {
		isInDoubt = file.wait() == nil && file.look() == nil
	}
}

// measure must see each packet from the file's start.
func (j *joining) measure(p *av.Packet, t *av.Track) {
	step := time.Duration(t.Period())
	if !t.Clockless && j.lastDTS != av.NoTime && p.Dts() > j.lastDTS {
		step = min(t.Time(p.Dts()-j.lastDTS), maxLag) // more is a jump of the clock
	}
	j.length, j.lastDTS = j.length+step, p.Dts()
}

// admits reports whether a packet is to be played. The first that is counts those that were not.
func (j *joining) admits(p *av.Packet, file *growingFile) bool {
	if j.isOver || file == nil || !file.hasGrown {
		return true
	}
	if j.passed == 0 && !j.isBehind(p, file, maxLag) {
		j.isOver = file.hasWaited
		return true
	}
	if j.passed == 0 || !p.Is(av.Key) || j.isBehind(p, file, joinLag) {
		j.passed++
		return false
	}
	p.Gap.Add(av.Gap{Broken: true, Late: j.passed})
	j.isOver = true
	return true
}

// isBehind estimates the time that is left by the bytes that are.
func (j *joining) isBehind(p *av.Packet, file *growingFile, lag time.Duration) bool {
	position := p.Pos()
	if position < 0 {
		position = file.offset
	}
	left := file.info.Size() - position
	if j.length < rateSpan {
		return left > longBytes
	}
	return j.length.Seconds()*float64(left) > lag.Seconds()*float64(position)
}
