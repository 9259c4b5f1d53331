package onnx

// #include <malloc.h>
import "C"

import "runtime/debug"

// returnMemory gives the system what a load or a freed session has left behind. glibc would keep that in the arena of
// whichever thread had it, and each new version of a model may fill another.
func returnMemory() {
	debug.FreeOSMemory()
	C.malloc_trim(0)
}
