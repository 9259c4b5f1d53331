package daemon

// #include <malloc.h>
import "C"

import (
	"runtime/debug"
	"sync/atomic"
	"time"
)

var isReturnDue atomic.Bool

// returnMemorySoon gives the system what stopped streams have left. Small pictures lie in glibc's arenas among those
// of other streams, and an idle Go collects only every two minutes. It waits, so that one call serves a run of reloads
// and a successor can use the memory.
func returnMemorySoon() {
	const wait = 6 * time.Second // by then their last bodies have expired
	if isReturnDue.Swap(true) {
		return
	}
	time.AfterFunc(wait, func() {
		isReturnDue.Store(false)
		debug.FreeOSMemory()
		C.malloc_trim(0)
	})
}

// returnFrames has freed pictures go back to the system. Left to itself, glibc soon keeps them in the arena of
// whichever thread decoded, and each reconnection or loop may fill another arena.
func returnFrames() { C.mallopt(C.M_MMAP_THRESHOLD, 384<<10) }

// keepFrames is the opposite, for datasets. Each clip has a new decoder, whose pictures would all be faulted in afresh.
func keepFrames() {
	C.mallopt(C.M_MMAP_THRESHOLD, 32<<20) // the most that it takes
	C.mallopt(C.M_TRIM_THRESHOLD, 256<<20)
	C.mallopt(C.M_TOP_PAD, 16<<20)
}
