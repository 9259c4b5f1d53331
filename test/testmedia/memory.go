//go:build long

package testmedia

// #include <malloc.h>
import "C"

import "runtime"

// MegabytesInUse returns what Go and FFmpeg have not freed. Resident memory would add the peaks of glibc's arenas.
func MegabytesInUse() float64 {
	var own runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&own)
	native := C.mallinfo2()
	return float64(own.HeapAlloc+own.StackInuse+uint64(native.uordblks+native.hblkhd)) / 1e6
}
