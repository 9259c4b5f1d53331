package crash

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEveryKindOfCrashHasTheSameExitCode(t *testing.T) {
	program := filepath.Join(t.TempDir(), "faults")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/faults")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	places := map[string]*syscall.SysProcAttr{
		"on a host":                      nil,
		"as a container's first process": {Cloneflags: syscall.CLONE_NEWPID},
	}
	for place, attributes := range places {
		t.Run(place, func(t *testing.T) {
			for kind, want := range map[string]struct {
				code  int
				words string
			}{
				"panic":          {ExitCode, "panic: on purpose"},
				"nil":            {ExitCode, "nil pointer dereference"},
				"recovered":      {0, "nil pointer dereference"},
				"fatal":          {ExitCode, "unlock of unlocked mutex"},
				"memory":         {ExitCode, "out of memory"},
				"C fault":        {ExitCode, "signal was SIGSEGV"},
				"C abort":        {ExitCode, "SIGABRT: abort"},
				"C thread fault": {ExitCode, "signal was SIGSEGV"},
				"C thread abort": {ExitCode, "signal was SIGABRT"},
			} {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				command := exec.CommandContext(ctx, program, kind)
				command.SysProcAttr = attributes
				output, err := command.CombinedOutput()
				cancel()
				if os.IsPermission(err) && attributes != nil {
					t.Skip("this user cannot make a PID namespace")
				}
				if command.ProcessState.ExitCode() != want.code || !strings.Contains(string(output), want.words) {
					t.Errorf("%s: got %v, want code %d and %q in:\n%.2000s", kind, err, want.code, want.words, output)
				}
			}
		})
	}
}
