package daemon

// #include <malloc.h>
import "C"

import (
	"os"
	"runtime/debug"
)

// returnFrames has freed pictures go back to the system. Left to itself, glibc soon keeps them in the arena of whichever
// thread decoded, and each reconnection or loop may fill another arena.
func returnFrames() { C.mallopt(C.M_MMAP_THRESHOLD, 384<<10) }

// keepFrames is the opposite, for datasets. Each clip has a new decoder, whose pictures would all be faulted in afresh.
func keepFrames() {
	C.mallopt(C.M_MMAP_THRESHOLD, 32<<20) // the most that it takes
	C.mallopt(C.M_TRIM_THRESHOLD, 256<<20)
	C.mallopt(C.M_TOP_PAD, 16<<20)
}

// ballast is never touched, so it takes no memory. It only raises the heap size that collections are paced by.
var ballast []byte //nolint:unused // see above

// limitGarbage keeps the server's garbage, a copy of every message, to 8 MiB and a quarter of the live heap.
// By default it would double the memory that a slow subscriber's backlog takes.
func limitGarbage() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(25)
	}
}
