// Device memory that processes share. It lies in a memfd, which an importer opens through /proc and locks.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "memory.h"

using namespace driver;

namespace {

struct Handle {
    pid_t owner;
    int file;
    ino_t inode;
    size_t size, pages_size, offset;
};
static_assert(sizeof(Handle) <= sizeof(CUipcMemHandle));

ino_t inode_of(int file) {
    struct stat status;
    return fstat(file, &status) ? 0 : status.st_ino;
}

struct flock whole_file(short type) { return {type, SEEK_SET, 0, 0, 0}; }

// What queued work uses of another process's memory, and the bytes that it has to find there.
struct Watch;
std::set<Watch *> &watches = *new std::set<Watch *>; // it outlasts the work that is queued at exit

struct Watch {
    const char *start;
    std::string bytes;
    Watch(Range range) : start(range.first), bytes(range.second, 0) { watches.insert(this); }
    ~Watch() { watches.erase(this); }
    void note() { memcpy(bytes.data(), start, bytes.size()); }
};

} // namespace

namespace driver {

bool is_open_elsewhere(const Block &block) {
    struct flock lock = whole_file(F_WRLCK);
    return block.file >= 0 && !fcntl(block.file, F_GETLK, &lock) && lock.l_type != F_UNLCK;
}

void enqueue_on(std::initializer_list<Range> ranges, CUstream stream, std::function<void()> work) {
    std::vector<std::shared_ptr<Watch>> kept;
    for (Range range : ranges) {
        const Block *block = find_block(device_blocks, range.first, range.second);
        if (!block || !block->opened) continue;
        mprotect(block->pages, block->pages_size, PROT_READ);
        kept.emplace_back(new Watch(range))->note();
        mprotect(block->pages, block->pages_size, PROT_NONE);
    }
    enqueue(stream, [kept, work] { work(); });
}

void watch_shared_memory(const std::function<void()> &work) {
    for (Watch *watch : watches)
        if (memcmp(watch->start, watch->bytes.data(), watch->bytes.size()))
            violation("another process wrote memory again while work on it was queued here");
    work();
    for (Watch *watch : watches) watch->note();
}

} // namespace driver

CUresult cuIpcGetMemHandle(CUipcMemHandle *opaque, CUdeviceptr address) {
    ENTER();
    auto found = device_blocks.find((const char *)address);
    if (found == device_blocks.end() || found->second.opened)
        violation("an IPC handle was asked of what is not the base of an allocation of this process");
    Block &block = found->second;
    if (block.file < 0) {
        block.file = memfd_create("device memory", MFD_CLOEXEC);
        mprotect(block.pages, block.pages_size, PROT_READ);
        if (write(block.file, block.pages, block.pages_size) != (ssize_t)block.pages_size ||
            mmap(block.pages, block.pages_size, PROT_NONE, MAP_SHARED | MAP_FIXED, block.file, 0) == MAP_FAILED)
            violation("there is no memory to share %zu bytes in", block.size);
    }
    const size_t offset = found->first - block.pages;
    const Handle handle{getpid(), block.file, inode_of(block.file), block.size, block.pages_size, offset};
    *opaque = {};
    return memcpy(opaque, &handle, sizeof handle), CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle opaque, unsigned flags) {
    ENTER();
    Handle handle;
    memcpy(&handle, &opaque, sizeof handle);
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) return CUDA_ERROR_INVALID_VALUE;
    if (handle.owner == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
    count("handles_opened");
    for (auto &[start, block] : device_blocks)
        if (block.opened && inode_of(block.file) == handle.inode)
            return block.opened++, *address = (CUdeviceptr)start, CUDA_SUCCESS;
    const std::string path = "/proc/" + std::to_string(handle.owner) + "/fd/" + std::to_string(handle.file);
    struct stat status;
    if (stat(path.c_str(), &status) || status.st_ino != handle.inode) return CUDA_ERROR_INVALID_HANDLE;
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    struct flock lock = whole_file(F_RDLCK); // which ends with the process, and which no child inherits
    if (fcntl(file, F_SETLK, &lock)) return CUDA_ERROR_INVALID_HANDLE;
    char *pages = reserve(handle.pages_size);
    if (!pages || mmap(pages, handle.pages_size, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        return close(file), CUDA_ERROR_OUT_OF_MEMORY;
    device_blocks[pages + handle.offset] = {handle.size, pages, handle.pages_size, file, 1};
    return *address = (CUdeviceptr)(pages + handle.offset), CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER();
    auto found = device_blocks.find((const char *)address);
    if (found == device_blocks.end() || !found->second.opened) violation("an IPC handle was closed that is not open");
    count("handles_closed");
    if (--found->second.opened) return CUDA_SUCCESS;
    for (Watch *watch : watches)
        if (find_block(device_blocks, watch->start, 1) == &found->second)
            violation("an IPC handle was closed while work on its memory was queued");
    unmap(found->second);
    device_blocks.erase(found);
    return CUDA_SUCCESS;
}
