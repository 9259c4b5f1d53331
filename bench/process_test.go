package bench

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// cores are those that this program may use. Contestants run on the first.
var cores = func() (list []int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // if it fails, stepAside finds no cores
	for core := 0; len(list) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			list = append(list, core)
		}
	}
	return list
}()

// stepAside moves this program, and so its cameras and subscribers, off the contestants' core.
func stepAside(b *testing.B) {
	if len(cores) < 2 {
		b.Fatal("this needs two cores: one for the contestants, and one for what feeds and watches them")
	}
	move(b, os.Getpid(), cores[1:])
	b.Cleanup(func() { move(b, os.Getpid(), cores) })
}

func move(b *testing.B, pid int, to []int) {
	must(b, exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", coreList(to), strconv.Itoa(pid)).Run())
}

func coreList(list []int) string {
	var names []string
	for _, core := range list {
		names = append(names, strconv.Itoa(core))
	}
	return strings.Join(names, ",")
}

// peerEnvironment keeps freed memory in a peer's process, so that what it allocates for each frame costs no page faults.
var peerEnvironment = []string{
	"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=2000000000:glibc.malloc.arena_max=1",
	"OMP_NUM_THREADS=1", "OPENCV_LOG_LEVEL=ERROR", "OPENCV_FFMPEG_LOGLEVEL=8",
}

type process struct{ *exec.Cmd }

// newProcess is to run on so many cores.
func newProcess(coreCount int, environment []string, arguments ...string) process {
	command := exec.Command("taskset", append([]string{"--cpu-list", coreList(cores[:coreCount])}, arguments...)...)
	command.Env, command.Stderr = append(append(os.Environ(), "PYTHONPATH=../python"), environment...), os.Stderr
	return process{command}
}

// spent is the user and system time of all its threads.
func (p process) spent(b *testing.B) time.Duration {
	const scheduledTime = 2 // the clock's number is that of clock_getcpuclockid(3)
	var now unix.Timespec
	must(b, unix.ClockGettime(int32(^p.Process.Pid<<3|scheduledTime), &now))
	return time.Duration(now.Nano())
}

// peakMegabytes is the most that it has had resident, shared memory included.
func (p process) peakMegabytes(b *testing.B) float64 {
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(read(b, "/proc/"+strconv.Itoa(p.Process.Pid)+"/status"))
	if found == nil {
		b.Fatalf("%s has ended", p)
	}
	kibibytes, err := strconv.ParseFloat(string(found[1]), 64)
	must(b, err)
	return kibibytes * 1024 / 1e6
}

// pause returns once all its threads have stopped, so that its time is settled.
func (p process) pause(b *testing.B) {
	must(b, p.Process.Signal(syscall.SIGSTOP))
	p.awaitPause(b)
}

func (p process) awaitPause(b *testing.B) {
	must(b, unix.Waitid(unix.P_PID, p.Process.Pid, nil, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil))
}

func (p process) resume(b *testing.B) { must(b, p.Process.Signal(syscall.SIGCONT)) }

func (p process) start(b *testing.B) {
	must(b, p.Start())
	b.Cleanup(p.end)
}

func (p process) end() { _, _ = p.Process.Kill(), p.Wait() }
