// Copies and fills, and the count of what crosses the bus.
#include <algorithm>
#include <cstring>

#include "memory.h"

using namespace driver;

namespace {

void require_device(const void *start, size_t size) {
    if (!find_block(device_blocks, start, size))
        violation("a copy of %zu bytes reaches outside its device allocation", size);
}

void require_pinned(const void *start, size_t size) {
    if (!is_pinned(start, size)) violation("an asynchronous copy uses host memory that is not pinned");
}

struct Side {
    char *start;
    bool on_host;
    size_t pitch = 0;
};

Side host(const void *start) { return {(char *)start, true}; }
Side device(CUdeviceptr start) { return {(char *)start, false}; }
Side either(CUdeviceptr start) { return {(char *)start, !find_block(device_blocks, (char *)start, 1)}; }

// With ordinary host memory it blocks, as a real driver does.
CUresult copy(Side to, Side from, size_t width, CUstream stream, size_t height = 1) {
    const Range written{to.start, (height - 1) * to.pitch + width}, read{from.start, (height - 1) * from.pitch + width};
    if (!to.on_host) require_device(written.first, written.second);
    if (!from.on_host) require_device(read.first, read.second);
    if (to.on_host != from.on_host) count(to.on_host ? "bytes_to_host" : "bytes_to_device", width * height);
    enqueue_on({written, read}, stream, [=] {
        for (size_t y = 0; y < height; y++) memcpy(to.start + y * to.pitch, from.start + y * from.pitch, width);
    });
    if ((from.on_host && !is_pinned(read.first, read.second)) || (to.on_host && !is_pinned(written.first, written.second)))
        finish(stream);
    return poisoned();
}

template <typename Value> CUresult fill(CUdeviceptr to, Value value, size_t count, CUstream stream) {
    if (to % sizeof value) return CUDA_ERROR_INVALID_VALUE;
    require_device((char *)to, count * sizeof value);
    enqueue_on({{(char *)to, count * sizeof value}}, stream, [=] { std::fill_n((Value *)to, count, value); });
    return CUDA_SUCCESS;
}

} // namespace

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER();
    return require_pinned(from, size), copy(device(to), host(from), size, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    return require_pinned(to, size), copy(host(to), device(from), size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    return copy(device(to), device(from), size, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    return copy(either(to), either(from), size, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
    ENTER();
    if (!c->Height || c->WidthInBytes > std::min(c->srcPitch, c->dstPitch)) return CUDA_ERROR_INVALID_VALUE;
    Side from = c->srcMemoryType == CU_MEMORYTYPE_HOST ? host(c->srcHost) : device(c->srcDevice);
    Side to = c->dstMemoryType == CU_MEMORYTYPE_HOST ? host(c->dstHost) : device(c->dstDevice);
    from.pitch = c->srcPitch, from.start += c->srcY * c->srcPitch + c->srcXInBytes;
    to.pitch = c->dstPitch, to.start += c->dstY * c->dstPitch + c->dstXInBytes;
    return copy(to, from, c->WidthInBytes, stream, c->Height);
}

// The calls without a stream use the NULL stream, so they do not wait for a non-blocking one.
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    ENTER();
    return copy(device(to), host(from), size, nullptr), finish(nullptr), poisoned();
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    ENTER();
    return copy(host(to), device(from), size, nullptr), finish(nullptr), poisoned();
}

// Within the device, even these return before they are done.
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER();
    return copy(device(to), device(from), size, nullptr);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    ENTER();
    return fill(to, value, count, nullptr);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    ENTER();
    return fill(to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    ENTER();
    return fill(to, value, count, stream);
}
