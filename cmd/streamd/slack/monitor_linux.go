package slack

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// monitorSlice is longer than any that the scheduler gives by itself.
const monitorSlice = 20 * time.Millisecond

// CalmMonitor has Go's monitor thread wait for a busy core, where it would interrupt the decoder twice a millisecond.
// When a call blocks, the core is free, and the monitor hands that thread's goroutines on as soon as ever.
//
// Linux runs a thread that asks for long slices later, and gives it the same share. Before 6.12 it ignores the request.
func CalmMonitor() {
	thread := monitorThread()
	settings, err := unix.SchedGetAttr(thread, 0)
	if thread == 0 || err != nil || settings.Policy != unix.SCHED_NORMAL || settings.Nice < 0 {
		return // the flag below would take a raised priority from the threads that it starts
	}
	settings.Runtime = uint64(monitorSlice)
	settings.Flags |= unix.SCHED_FLAG_RESET_ON_FORK
	_ = unix.SchedSetAttr(thread, settings, 0) // only a hint
}

// monitorThread returns the first thread that the runtime has started, or 0. Linux lists threads by their age.
func monitorThread() int {
	folder, err := os.Open("/proc/self/task")
	if err != nil {
		return 0
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(2)
	if len(names) < 2 || names[0] != strconv.Itoa(os.Getpid()) { // or else /proc is of another namespace
		return 0
	}
	thread, _ := strconv.Atoi(names[1])
	return thread
}
