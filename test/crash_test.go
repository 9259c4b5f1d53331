package test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
)

func TestACrashIsNotTakenForAMistakeInTheConfig(t *testing.T) {
	if codes := unitValues(t, "RestartPreventExitStatus"); !slices.Equal(codes, []string{"2"}) {
		t.Errorf("the unit stays down after the exit codes %q", codes)
	}
	for name, signal := range map[string]syscall.Signal{
		"SIGSEGV": syscall.SIGSEGV, "SIGBUS": syscall.SIGBUS, "SIGFPE": syscall.SIGFPE, "SIGILL": syscall.SIGILL,
		"SIGABRT": syscall.SIGABRT, "SIGQUIT": syscall.SIGQUIT, "SIGTRAP": syscall.SIGTRAP,
	} {
		p := startDaemon(t, freePorts+onePicture)
		p.awaitStream("s", isPublishing)
		limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", p.Process.Pid))
		must(t, err)
		if !regexp.MustCompile(`core file size +0 +0 `).Match(limits) {
			t.Errorf("it may dump core:\n%s", limits)
		}
		must(t, p.Process.Signal(signal))
		p.exits(70, name)
	}
}
