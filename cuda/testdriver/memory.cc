// Allocations. Device memory starts as garbage, lies between guard pages, and faults if the host touches it.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "memory.h"

using namespace driver;

namespace {

constexpr char GARBAGE = (char)0xCB;
constexpr size_t ALIGNMENT = 256;

size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

Blocks pinned_blocks, registered_blocks;

// The block ends as near to the guard page as its alignment allows.
char *allocate(Blocks &blocks, size_t size, size_t alignment) {
    const size_t pages_size = round_up(size, page);
    char *pages = reserve(pages_size);
    if (!pages) return nullptr;
    char *start = pages + pages_size - round_up(size, alignment);
    mprotect(pages, pages_size, PROT_READ | PROT_WRITE);
    memset(pages, GARBAGE, pages_size);
    if (&blocks == &device_blocks) mprotect(pages, pages_size, PROT_NONE);
    blocks[start] = {size, pages, pages_size};
    return start;
}

CUresult release(Blocks &blocks, const char *start) {
    auto found = blocks.find(start);
    if (found == blocks.end() || found->second.opened) violation("memory was freed that is not allocated");
    if (is_open_elsewhere(found->second)) violation("memory was freed that another process has open");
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

void protect_device_memory(int protection) {
    for (auto &[start, block] : device_blocks) mprotect(block.pages, block.pages_size, protection);
}

} // namespace

namespace driver {

Blocks device_blocks;

char *reserve(size_t pages_size) {
    char *mapping = (char *)mmap(nullptr, pages_size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mapping == MAP_FAILED ? nullptr : mapping + page;
}

void unmap(const Block &block) {
    munmap(block.pages - page, block.pages_size + 2 * page);
    if (block.file >= 0) close(block.file);
}

const Block *find_block(const Blocks &blocks, const void *start, size_t size) {
    auto after = blocks.upper_bound((const char *)start);
    if (after == blocks.begin()) return nullptr;
    --after;
    return (const char *)start + size <= after->first + after->second.size ? &after->second : nullptr;
}

bool is_pinned(const void *start, size_t size) {
    return find_block(pinned_blocks, start, size) || find_block(registered_blocks, start, size);
}

void with_device_memory(const std::function<void()> &work) {
    protect_device_memory(PROT_READ | PROT_WRITE);
    watch_shared_memory(work);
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
    count("device_frees");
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
    count("pinned_frees");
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
