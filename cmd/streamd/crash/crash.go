// Package crash makes a program that imports it end every crash with ExitCode and no core dump. Go would exit with 2,
// which stands for a mistake in the config, so that a supervisor would not start it again.
package crash

// #include "crash.h"
import "C"

import "runtime/debug"

// ExitCode is EX_SOFTWARE of sysexits.h.
const ExitCode = C.CRASH_EXIT_CODE

// At this level Go prints its stacks and then raises SIGABRT, which it passes on to the handler in crash.c.
func init() { debug.SetTraceback("crash") }
