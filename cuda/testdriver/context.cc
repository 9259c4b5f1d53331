// The device, its primary context, and errors.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "driver.h"

struct CUctx_st {
    int references;
    unsigned flags;
    CUresult poison;
};

namespace {

CUctx_st primary;
thread_local std::vector<CUcontext> current;

// The child of a fork cannot use a driver that its parent has started.
bool is_forked() {
    static const pid_t starter = getpid();
    return starter != getpid();
}

struct Fault {
    std::string call;
    long countdown = 0;
    bool repeats = false;
    CUresult error = CUDA_SUCCESS;
} fault;

void read_environment() {
    const char *seed = getenv("STREAMD_TEST_DRIVER_SEED"), *text = getenv("STREAMD_TEST_DRIVER_FAULT");
    driver::random.seed(seed ? atoi(seed) : 0);
    driver::count("contexts_made");
    fault = {};
    if (!text || !*text) return;
    char call[64], count[32];
    int error;
    if (sscanf(text, "%63[^:]:%31[^:]:%d", call, count, &error) != 3) driver::violation("a fault is call:N:error, not %s", text);
    fault = {call, atol(count), strchr(count, '+') != nullptr, (CUresult)error};
}

bool is_sticky(CUresult error) {
    return error == CUDA_ERROR_ILLEGAL_ADDRESS || error == CUDA_ERROR_LAUNCH_TIMEOUT || error == CUDA_ERROR_ASSERT ||
           (error >= CUDA_ERROR_HARDWARE_STACK_ERROR && error <= CUDA_ERROR_LAUNCH_FAILED);
}

} // namespace

namespace driver {

std::mutex lock;
std::mt19937 random;

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("test driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    _Exit(70);
}

void poison(CUresult error) {
    if (!primary.poison) primary.poison = error;
}

CUresult poisoned() { return primary.poison; }

CUresult injected_fault(const char *call) {
    if (fault.call != call && fault.call + "_v2" != call) return CUDA_SUCCESS;
    if (--fault.countdown > 0 || (fault.countdown < 0 && !fault.repeats)) return CUDA_SUCCESS;
    if (is_sticky(fault.error)) poison(fault.error);
    return fault.error;
}

CUresult enter(const char *call) {
    if (is_forked()) return CUDA_ERROR_NOT_INITIALIZED;
    if (current.empty() || !primary.references) violation("%s was called from a thread with no context", call);
    if (CUresult error = conflict_with_captures(call)) return error;
    return primary.poison ? primary.poison : injected_fault(call);
}

} // namespace driver

CUresult cuInit(unsigned flags) {
    if (is_forked()) return CUDA_ERROR_NOT_INITIALIZED;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return flags ? CUDA_ERROR_INVALID_VALUE : visible && !*visible ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = 0, ordinal ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS; }

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    return snprintf(name, size, "streamd test driver, not a GPU"), CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    const char *number = getenv("STREAMD_TEST_DRIVER_GPU");
    memcpy(uuid->bytes, "streamd test GPU", sizeof uuid->bytes);
    uuid->bytes[15] = number ? atoi(number) : 0;
    return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { return cuDeviceGetUuid(uuid, device); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = 7, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = 0, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT: return *value = 512, CUDA_SUCCESS;
    default: driver::violation("device attribute %d is not modelled", attribute);
    }
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned *flags, int *active) {
    std::lock_guard<std::mutex> held(driver::lock);
    return *flags = primary.flags, *active = primary.references > 0, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice, unsigned flags) {
    std::lock_guard<std::mutex> held(driver::lock);
    if (flags & ~CU_CTX_FLAGS_MASK) return CUDA_ERROR_INVALID_VALUE;
    return primary.flags = flags, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    if (is_forked()) return CUDA_ERROR_NOT_INITIALIZED;
    std::lock_guard<std::mutex> held(driver::lock);
    if (primary.references++ == 0) read_environment();
    return *context = &primary, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    std::lock_guard<std::mutex> held(driver::lock);
    if (!primary.references) driver::violation("the context was released more often than retained");
    if (--primary.references) return CUDA_SUCCESS;
    const size_t queues = driver::drop_streams_and_events(), memory = driver::drop_memory(), modules = driver::drop_modules();
    if (memory + queues + modules && !primary.poison) // a poisoned context refuses to free anything
        driver::violation("leaked: %zu allocations, %zu streams or events, %zu modules", memory, queues, modules);
    return primary.poison = CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (context != &primary) return CUDA_ERROR_INVALID_CONTEXT;
    return current.push_back(context), CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (current.empty()) return CUDA_ERROR_INVALID_CONTEXT;
    if (context) *context = current.back();
    return current.pop_back(), CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current.empty() ? nullptr : current.back(), CUDA_SUCCESS; }

CUresult cuCtxSetCurrent(CUcontext context) {
    cuCtxPopCurrent(nullptr);
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                  : "CUDA_ERROR_OF_THE_TEST_DRIVER";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }
