package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cores are those that this program may use. Contestants run on the first.
var cores = func() (list []int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // if it fails, leaveFirstCore finds no cores
	for core := 0; len(list) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			list = append(list, core)
		}
	}
	return list
}()

// leaveFirstCore moves this program, and so its cameras and subscribers, off the contestants' core.
func leaveFirstCore(sc *scope) {
	if len(cores) < 2 {
		sc.Fatal("this needs two cores: one for the contestants, and one for what feeds and watches them")
	}
	move(sc, os.Getpid(), cores[1:])
	sc.Cleanup(func() { move(sc, os.Getpid(), cores) })
}

func move(sc *scope, pid int, to []int) {
	sc.must(exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", coreList(to), strconv.Itoa(pid)).Run())
}

func coreList(list []int) string {
	var names []string
	for _, core := range list {
		names = append(names, strconv.Itoa(core))
	}
	return strings.Join(names, ",")
}

// pin keeps this goroutine, and any process that it starts, on the first core that it may use. Cores of a shared host
// differ.
func pin(sc *scope) {
	runtime.LockOSThread()
	var allowed, first unix.CPUSet
	sc.must(unix.SchedGetaffinity(0, &allowed))
	for core := 0; first.Count() == 0; core++ {
		if allowed.IsSet(core) {
			first.Set(core)
		}
	}
	sc.must(unix.SchedSetaffinity(0, &first))
}

// peerEnvironment keeps freed memory in a peer's process, so that what it allocates for a frame costs no page faults.
var peerEnvironment = []string{
	"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=2000000000:glibc.malloc.arena_max=1",
	"OMP_NUM_THREADS=1", "OPENCV_LOG_LEVEL=ERROR", "OPENCV_FFMPEG_LOGLEVEL=8",
}

type process struct{ *exec.Cmd }

// newProcess is to run on so many cores.
func newProcess(coreCount int, environment []string, arguments ...string) process {
	arguments = append([]string{"--cpu-list", coreList(cores[:coreCount])}, arguments...)
	return newUnpinnedProcess(environment, "taskset", arguments...)
}

func newUnpinnedProcess(environment []string, program string, arguments ...string) process {
	command := exec.Command(program, arguments...)
	command.Env = slices.Concat(os.Environ(), []string{"PYTHONPATH=python"}, environment)
	command.Stderr = os.Stderr
	return process{command}
}

// spent is the user and system time of all its threads.
func (p process) spent(sc *scope) time.Duration {
	const scheduledTime = 2 // the clock's number is that of clock_getcpuclockid(3)
	var now unix.Timespec
	sc.must(unix.ClockGettime(int32(^p.Process.Pid<<3|scheduledTime), &now))
	return time.Duration(now.Nano())
}

// peakMegabytes is the most that it has had resident, shared memory included.
func (p process) peakMegabytes(sc *scope) float64 {
	status := sc.read(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		sc.Fatalf("%s has ended", p)
	}
	kibibytes, err := strconv.ParseFloat(string(found[1]), 64)
	sc.must(err)
	return kibibytes * 1024 / 1e6
}

// pause returns once all its threads have stopped, so that its time is settled.
func (p process) pause(sc *scope) {
	sc.must(p.Process.Signal(syscall.SIGSTOP))
	p.awaitPause(sc)
}

func (p process) awaitPause(sc *scope) {
	sc.must(unix.Waitid(unix.P_PID, p.Process.Pid, nil, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil))
}

func (p process) resume(sc *scope) { sc.must(p.Process.Signal(syscall.SIGCONT)) }

func (p process) start(sc *scope) {
	sc.must(p.Start())
	sc.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.Wait()
	})
}
