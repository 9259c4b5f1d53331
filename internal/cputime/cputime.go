// Package cputime reads the clocks that run only while a processor works for us. It is not for other programs.
package cputime

import (
	"time"

	"golang.org/x/sys/unix"
)

// Process returns what all threads have used.
func Process() time.Duration { return read(unix.CLOCK_PROCESS_CPUTIME_ID) }

// Thread is for a goroutine that is locked to its thread.
func Thread() time.Duration { return read(unix.CLOCK_THREAD_CPUTIME_ID) }

func read(clock int32) time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(clock, &spent) // both clocks always exist
	return time.Duration(spent.Nano())
}
