// Go passes on to the handlers that it finds at its start what it does not handle itself: its own SIGABRT, and faults
// in C code. Exiting from them works for the first process of a container too, which the signals that it raises
// itself cannot kill.

#include <execinfo.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "crash.h"

enum { MAX_FRAMES = 48 };

static const char *const names[] = {
    [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS", [SIGFPE] = "SIGFPE",   [SIGILL] = "SIGILL",
    [SIGSEGV] = "SIGSEGV", [SIGSYS] = "SIGSYS", [SIGTRAP] = "SIGTRAP", [SIGQUIT] = "SIGQUIT",
};

static void say(const char *text) {
    ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written;
}

static void end_process(int number) {
    say("streamd exits after a crash. The last signal was ");
    say(names[number]);
    say(", at:\n");
    void *frames[MAX_FRAMES];
    backtrace_symbols_fd(frames, backtrace(frames, MAX_FRAMES), STDERR_FILENO);
    _exit(CRASH_EXIT_CODE);
}

// A constructor runs before Go's runtime starts.
__attribute__((constructor)) static void catch_crashes(void) {
    void *frame;
    backtrace(&frame, 1); // the first call loads a library, which a signal handler cannot do safely

    struct sigaction action = {.sa_handler = end_process, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t number = 0; number < sizeof names / sizeof *names; number++) {
        if (names[number]) {
            sigaction(number, &action, NULL);
        }
    }

    // No handler can run on a C thread whose stack has overflowed, and a dump would hold passwords and pictures.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}
