package slack

import (
	"os"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// The threads that the monitor starts run the decoders, and must not wait as it does.
func TestOnlyTheMonitorIsCalmed(t *testing.T) {
	before, err := unix.SchedGetAttr(0, 0)
	if err != nil || before.Runtime == 0 || before.Policy != unix.SCHED_NORMAL || before.Nice < 0 {
		t.Skip("this thread's slices cannot be set")
	}
	CalmMonitor()

	// Each call blocks with the only processor, which the monitor hands to a new thread.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pipe[1])
	for range 16 {
		begun := make(chan struct{})
		go func() {
			close(begun)
			_, _ = unix.Read(pipe[0], make([]byte, 1))
		}()
		<-begun
	}

	threads, _ := os.ReadDir("/proc/self/task")
	for _, entry := range threads {
		thread, _ := strconv.Atoi(entry.Name())
		settings, err := unix.SchedGetAttr(thread, 0)
		if err != nil {
			t.Fatal(err)
		}
		if isCalm := settings.Runtime == uint64(monitorSlice); isCalm != (thread == monitorThread()) {
			t.Errorf("thread %d has slices of %d ns; the monitor is %d", thread, settings.Runtime, monitorThread())
		}
	}
}
