// A strict stand-in for NVIDIA's driver, for testing without a GPU. It proves logic, never speed.
//
//   STREAMD_TEST_DRIVER_SEED=N                orders streams' work, and the threads of a block
//   STREAMD_TEST_DRIVER_FAULT=call:N:error    fails the Nth such call of a context with a CUresult;
//                                             N+ fails all from there on, and "kernel" is one's running
//   STREAMD_TEST_DRIVER_COUNTS=FILE           keeps this process's counts there, as JSON; a new name starts at 0
//   STREAMD_TEST_DRIVER_GPU=N                 the last byte of the GPU's UUID
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <random>

namespace driver {

// One lock covers everything. Queued work runs under it, on the thread that waits.
extern std::mutex lock;
extern std::mt19937 random;

// Ends the process over a use that a real driver might let pass, or answer with wrong data.
[[noreturn]] void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Returns the error that a call must fail with: an injected one, or that of a poisoned context.
CUresult enter(const char *call);
CUresult injected_fault(const char *call);
void poison(CUresult error);
CUresult poisoned();

// Adds to a counter. It may be called with the lock or without.
void count(const char *name, uint64_t amount = 1);

// Queues work, which runs only once something waits for it.
void enqueue(CUstream stream, std::function<void()> work);
void finish(CUstream stream);
void finish_all();
bool is_blocking(CUstream stream);

// Ends the captures of graphs that a call is not allowed in, and returns its error if there are any.
CUresult conflict_with_captures(const char *call);

// Device memory can be touched only during this call.
void with_device_memory(const std::function<void()> &work);

// Each of these drops what its part still holds, and returns how much that was.
size_t drop_memory();
size_t drop_streams_and_events();
size_t drop_modules();

} // namespace driver

// Starts a call that needs a context.
#define ENTER()                                      \
    std::lock_guard<std::mutex> held(driver::lock); \
    if (CUresult error = driver::enter(__func__)) return error
