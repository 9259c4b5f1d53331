// Memory and copies. Device memory starts as garbage, lies between guard pages, and faults if the host touches it.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "driver.h"

namespace {

constexpr char GARBAGE = (char)0xCB;
constexpr size_t ALIGNMENT = 256;
const size_t page = sysconf(_SC_PAGESIZE);

size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

struct Block {
    size_t size;
    char *pages; // between the guards
    size_t pages_size;
};
using Blocks = std::map<const char *, Block>;
Blocks device_blocks, pinned_blocks, registered_blocks;

// The block ends as near to the guard page as its alignment allows.
char *allocate(Blocks &blocks, size_t size, size_t alignment) {
    const size_t pages_size = round_up(size, page);
    char *mapping = (char *)mmap(nullptr, pages_size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char *pages = mapping + page, *start = pages + pages_size - round_up(size, alignment);
    mprotect(pages, pages_size, PROT_READ | PROT_WRITE);
    memset(pages, GARBAGE, pages_size);
    if (&blocks == &device_blocks) mprotect(pages, pages_size, PROT_NONE);
    blocks[start] = {size, pages, pages_size};
    return start;
}

void unmap(const Block &block) { munmap(block.pages - page, block.pages_size + 2 * page); }

CUresult release(Blocks &blocks, const char *start) {
    auto found = blocks.find(start);
    if (found == blocks.end()) driver::violation("memory was freed that is not allocated");
    driver::finish_all(); // as a real driver does
    const Block &block = found->second;
    mprotect(block.pages, block.pages_size, PROT_READ);
    auto untouched = [](const char *from, const char *to) { return std::count(from, to, GARBAGE) == to - from; };
    if (!untouched(block.pages, start) || !untouched(start + block.size, block.pages + block.pages_size))
        driver::violation("bytes beside an allocation of %zu were written", block.size);
    unmap(block);
    blocks.erase(found);
    return driver::poisoned();
}

bool holds(const Blocks &blocks, const void *start, size_t size) {
    auto after = blocks.upper_bound((const char *)start);
    if (after == blocks.begin()) return false;
    --after;
    return (const char *)start + size <= after->first + after->second.size;
}

void require_device(CUdeviceptr start, size_t size) {
    if (!holds(device_blocks, (const void *)start, size))
        driver::violation("a copy of %zu bytes reaches outside its device allocation", size);
}

bool is_pinned(const void *start, size_t size) {
    return holds(pinned_blocks, start, size) || holds(registered_blocks, start, size);
}

void require_pinned(const void *start, size_t size) {
    if (!is_pinned(start, size)) driver::violation("an asynchronous copy uses host memory that is not pinned");
}

void protect_device_memory(int protection) {
    for (auto &[start, block] : device_blocks) mprotect(block.pages, block.pages_size, protection);
}

} // namespace

namespace driver {

void with_device_memory(const std::function<void()> &work) {
    protect_device_memory(PROT_READ | PROT_WRITE);
    work();
    protect_device_memory(PROT_NONE);
}

size_t drop_memory() {
    const size_t count = device_blocks.size() + pinned_blocks.size() + registered_blocks.size();
    registered_blocks.clear();
    for (Blocks *blocks : {&device_blocks, &pinned_blocks}) {
        for (auto &[start, block] : *blocks) unmap(block);
        blocks->clear();
    }
    return count;
}

} // namespace driver

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    ENTER();
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    return (*address = (CUdeviceptr)allocate(device_blocks, size, ALIGNMENT)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER();
    return release(device_blocks, (const char *)address);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    ENTER();
    *free = *total = size_t{16} << 30;
    for (auto &[start, block] : device_blocks) *free -= block.size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned) {
    ENTER();
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    return (*memory = allocate(pinned_blocks, size, ALIGNMENT)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *memory) {
    ENTER();
    return release(pinned_blocks, (const char *)memory);
}

CUresult cuMemHostRegister(void *memory, size_t size, unsigned) {
    ENTER();
    if (!size || (uintptr_t)memory % page) return CUDA_ERROR_INVALID_VALUE;
    return registered_blocks.insert({(const char *)memory, {size, nullptr, 0}}).second
               ? CUDA_SUCCESS
               : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

CUresult cuMemHostUnregister(void *memory) {
    ENTER();
    driver::finish_all();
    if (!registered_blocks.erase((const char *)memory)) driver::violation("memory was unregistered that is not registered");
    return driver::poisoned();
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER();
    require_device(to, size), require_pinned(from, size);
    return driver::enqueue(stream, [=] { memcpy((void *)to, from, size); }), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    require_device(from, size), require_pinned(to, size);
    return driver::enqueue(stream, [=] { memcpy(to, (const void *)from, size); }), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    require_device(to, size), require_device(from, size);
    return driver::enqueue(stream, [=] { memcpy((void *)to, (const void *)from, size); }), CUDA_SUCCESS;
}

// libavutil makes this call with ordinary host memory, for which a real driver blocks too.
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) {
    ENTER();
    const CUDA_MEMCPY2D c = *copy;
    if (!c.Height || c.WidthInBytes > std::min(c.srcPitch, c.dstPitch)) return CUDA_ERROR_INVALID_VALUE;
    const bool from_host = c.srcMemoryType == CU_MEMORYTYPE_HOST, to_host = c.dstMemoryType == CU_MEMORYTYPE_HOST;
    const char *from = (from_host ? (const char *)c.srcHost : (const char *)c.srcDevice) + c.srcY * c.srcPitch + c.srcXInBytes;
    char *to = (to_host ? (char *)c.dstHost : (char *)c.dstDevice) + c.dstY * c.dstPitch + c.dstXInBytes;
    if (!from_host) require_device((CUdeviceptr)from, (c.Height - 1) * c.srcPitch + c.WidthInBytes);
    if (!to_host) require_device((CUdeviceptr)to, (c.Height - 1) * c.dstPitch + c.WidthInBytes);
    driver::enqueue(stream, [=] {
        for (size_t y = 0; y < c.Height; y++) memcpy(to + y * c.dstPitch, from + y * c.srcPitch, c.WidthInBytes);
    });
    if (from_host || (to_host && !is_pinned(to, (c.Height - 1) * c.dstPitch + c.WidthInBytes))) driver::finish(stream);
    return driver::poisoned();
}
