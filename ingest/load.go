package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// One thread cannot keep up if, over this many frames, it needs this share of their time.
const (
	loadFrames = 50
	fullLoad   = 0.9
)

// load compares a live decoder's CPU time with the time played. The wall clock would count a busy host's delays.
type load struct {
	frames      int
	busy, since time.Duration
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // this clock always exists
	return time.Duration(now.Nano())
}

// measure is for a goroutine that is locked to its thread.
func (l *load) measure(wanted bool, work func()) {
	if !wanted {
		work()
		return
	}
	start := threadTime()
	work()
	l.busy += threadTime() - start
}

// isFull is told of each frame.
func (l *load) isFull(elapsed time.Duration) bool {
	if l.frames++; l.frames == 1 {
		l.busy, l.since = 0, elapsed
	}
	if l.frames <= loadFrames {
		return false
	}
	l.frames = 0
	return float64(l.busy) > fullLoad*float64(elapsed-l.since)
}

func (p *playback) mayNeedThreads() bool {
	return p.track.live && !p.needsThreads && !p.options.KeyframesOnly && p.decoder.hw_device_ctx == nil && runtime.GOMAXPROCS(0) > 1 &&
		p.decoder.codec.capabilities&(C.AV_CODEC_CAP_FRAME_THREADS|C.AV_CODEC_CAP_OTHER_THREADS) != 0
}

func (p *playback) weighLoad(elapsed time.Duration) {
	if p.mayNeedThreads() && p.load.isFull(elapsed) {
		p.needsThreads, p.reopen = true, true
		p.options.Log.Info("one thread cannot keep up, so several will decode; each holds a frame back")
	}
}
