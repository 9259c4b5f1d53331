// Shows that the test driver catches what it is there to catch. Each case runs in a process of its own.
#include <cuda.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <string>
#include <thread>

constexpr int N = 64, BYTES = N * sizeof(int);

extern "C" __global__ void reverse(int *values, uint64_t threads_at_barrier) {
    __shared__ int copy[N];
    copy[threadIdx.x] = values[threadIdx.x];
    if (threadIdx.x < threads_at_barrier) __syncthreads();
    values[threadIdx.x] = copy[N - 1 - threadIdx.x];
}

namespace {

const char PTX[] = ".target sm_70\n.entry reverse(.param .u64 a, .param .u64 b) {}";
CUmodule module;
CUfunction function;
CUstream first, second;
CUevent event;
CUdeviceptr device;
int *host;

void set_up() {
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuModuleLoadData(&module, PTX), cuModuleGetFunction(&function, module, "reverse");
    cuStreamCreate(&first, CU_STREAM_NON_BLOCKING), cuStreamCreate(&second, CU_STREAM_NON_BLOCKING);
    cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC);
    cuMemAlloc(&device, BYTES), cuMemHostAlloc((void **)&host, BYTES, 0);
    std::iota(host, host + N, 0);
}

CUresult launch(CUdeviceptr values, uint64_t threads_at_barrier = N, unsigned threads = N, unsigned rows = 1) {
    void *parameters[] = {&values, &threads_at_barrier};
    return cuLaunchKernel(function, 1, rows, 1, threads, 1, 1, 0, first, parameters, nullptr);
}

// Uploads on one stream, and reverses and downloads on the first.
bool comes_back_reversed(CUstream upload, bool ordered, uint64_t threads_at_barrier = N, bool waited = true) {
    cuMemcpyHtoDAsync(device, host, BYTES, upload), cuEventRecord(event, upload);
    if (ordered) cuStreamWaitEvent(first, event, 0);
    launch(device, threads_at_barrier), cuMemcpyDtoHAsync(host, device, BYTES, first), cuEventRecord(event, first);
    if (waited) cuEventSynchronize(event);
    for (int i = 0; i < N; i++)
        if (host[i] != N - 1 - i) return false;
    return true;
}

bool copies_are_counted() {
    char path[] = "/tmp/streamd-counts-XXXXXX";
    close(mkstemp(path)), setenv("STREAMD_TEST_DRIVER_COUNTS", path, 1);
    cuMemcpyHtoDAsync(device, host, 12, first), cuMemcpyDtoDAsync(device, device + 8, 4, first);
    cuMemcpyDtoHAsync(host, device, 3, first), cuMemcpyDtoHAsync(host, device, 4, first);
    std::string text;
    std::getline(std::ifstream(path), text), unlink(path);
    return text == R"({"bytes_to_device": 12,"bytes_to_host": 7})";
}

bool capture_survives(CUresult (*call)(), CUstreamCaptureMode mode) {
    CUgraph graph;
    cuStreamBeginCapture(second, CU_STREAM_CAPTURE_MODE_GLOBAL), cuThreadExchangeStreamCaptureMode(&mode), call();
    return !cuStreamEndCapture(second, &graph);
}

CUresult allocate() { return cuMemAlloc(&device, 1); }

} // namespace

#include "selftest_ipc.h"

namespace {

enum Ending { HOLDS, VIOLATION = 70, FAULT = -SIGSEGV };

const struct {
    const char *name;
    Ending ending;
    bool (*run)();
} CASES[] = {
    {"ordered work is right", HOLDS, [] { return comes_back_reversed(second, true); }},
    {"no wait on the host gives wrong data", HOLDS, [] { return !comes_back_reversed(second, true, N, false); }},
    {"no wait between streams gives wrong data", HOLDS, [] { return !comes_back_reversed(second, false); }},
    {"no barrier gives wrong data", HOLDS, [] { return !comes_back_reversed(first, true, 0); }},
    {"a non-blocking stream ignores the NULL stream", HOLDS, [] { return !comes_back_reversed(nullptr, false); }},
    {"a blocking stream follows the NULL stream", HOLDS,
     [] { return cuStreamCreate(&first, 0), comes_back_reversed(nullptr, false); }},
    {"launch limits hold", HOLDS,
     [] { return launch(device, N, 1025) && launch(device, N, N, 65536) && launch(device, N, 0); }},
    {"a misaligned access poisons the context", HOLDS,
     [] {
         return !launch(device - 1) && cuCtxSynchronize() == CUDA_ERROR_MISALIGNED_ADDRESS && cuMemAlloc(&device, 1);
     }},
    {"copies over the bus are counted", HOLDS, copies_are_counted},
    {"an event is not ready at once", HOLDS,
     [] { return cuEventRecord(event, first), cuEventQuery(event) == CUDA_ERROR_NOT_READY && !cuEventQuery(event); }},
    {"an allocation ends a capture", HOLDS, [] { return !capture_survives(allocate, CU_STREAM_CAPTURE_MODE_GLOBAL); }},
    {"a relaxed allocation does not", HOLDS, [] { return capture_survives(allocate, CU_STREAM_CAPTURE_MODE_RELAXED); }},
    {"a wait for all streams always does", HOLDS,
     [] { return !capture_survives(cuCtxSynchronize, CU_STREAM_CAPTURE_MODE_RELAXED); }},
    {"another process reads, and closes before the free", HOLDS,
     [] { return with_importer([](auto &it) { return it.does("oqw") && fill(8) && it.does("c") && !cuMemFree(device); }); }},
    {"a dead importer holds nothing", HOLDS,
     [] { return with_importer([](auto &it) { return it.does("oq") && it.dies() && !cuMemFree(device); }); }},
    {"the handle of freed memory does not open", HOLDS,
     [] { return with_importer([](auto &it) { return !cuMemFree(device) && !it.does("o"); }); }},
    {"a process cannot open its own handle", HOLDS, [] { return !cuIpcGetMemHandle(&handle, device) && import(); }},
    {"a fork cannot open a handle", HOLDS, a_fork_cannot_import},
    {"a handle of the middle of an allocation", VIOLATION, [] { return !cuIpcGetMemHandle(&handle, device + 4); }},
    {"a free before the last close", VIOLATION,
     [] { return with_importer([](auto &it) { return it.does("ooc") && !cuMemFree(device); }); }},
    {"a write under an importer's queued work", VIOLATION,
     [] { return with_importer([](auto &it) { return it.does("oq") && fill(8) && it.does("w"); }); }},
    {"a close under queued work", VIOLATION, [] { return with_importer([](auto &it) { return it.does("oqc"); }); }},
    {"a barrier for some threads", VIOLATION, [] { return comes_back_reversed(first, true, N / 2); }},
    {"a copy from unpinned memory", VIOLATION, [] { return !cuMemcpyHtoDAsync(device, PTX, 4, first); }},
    {"a copy past the allocation", VIOLATION, [] { return !cuMemcpyHtoDAsync(device + 4, host, BYTES, first); }},
    {"a write before the allocation", VIOLATION,
     [] { return comes_back_reversed(first, true), launch(device - 4), !cuMemFree(device); }},
    {"a thread with no context", VIOLATION, [] { return std::thread(cuCtxSynchronize).join(), true; }},
    {"a leak", VIOLATION, [] { return !cuDevicePrimaryCtxRelease(0); }},
    {"a kernel past the allocation", FAULT, [] { return launch(device + 4), !cuCtxSynchronize(); }},
    {"the host touching device memory", FAULT, [] { return *(volatile int *)device != 0; }},
};

} // namespace

int main(int count, char **) {
    if (count > 1) set_up(), _exit(run_importer());
    int failed = 0;
    for (const auto &test : CASES) {
        if (fork() == 0) {
            close(STDERR_FILENO), set_up();
            _exit(test.run() ? HOLDS : 1);
        }
        int status;
        wait(&status);
        const int ending = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
        if (ending != test.ending)
            failed++, dprintf(STDOUT_FILENO, "FAIL %s: ended with %d, want %d\n", test.name, ending, test.ending);
    }
    printf("testdriver: %d passed, %d failed\n", (int)std::size(CASES) - failed, failed);
    return failed > 0;
}
