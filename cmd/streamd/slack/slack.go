// Package slack keeps Go's monitor thread out of the way. Importing it lets the process's timers run half a
// millisecond late.
//
// After each pause, Go's monitor thread polls every 20 µs while C code runs, and streamd pauses after every frame. With
// the usual slack of 50 µs that thread wakes 60 times for a frame, and takes its core from the decoder or the model.
package slack

/*
#include <sys/prctl.h>

// Threads inherit the slack, and the monitor starts before any Go code could set it.
__attribute__((constructor)) static void widen_timer_slack(void) { prctl(PR_SET_TIMERSLACK, 500000UL, 0, 0, 0); }
*/
import "C"
