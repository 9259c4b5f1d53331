// What allocations, copies and IPC share.
#pragma once

#include <unistd.h>

#include <map>

#include "driver.h"

namespace driver {

struct Block {
    size_t size;
    char *pages; // between the guards
    size_t pages_size;
    int file = -1;  // has the pages, once they are shared between processes
    int opened = 0; // how often, if it is another process's
};
using Blocks = std::map<const char *, Block>;
extern Blocks device_blocks;

inline const size_t page = sysconf(_SC_PAGESIZE);

// Returns inaccessible pages between two guard pages, or null.
char *reserve(size_t pages_size);
void unmap(const Block &block);

// Returns the block that holds all of a range, or null.
const Block *find_block(const Blocks &blocks, const void *start, size_t size);
bool is_pinned(const void *start, size_t size);

bool is_open_elsewhere(const Block &block);

// Queues work on ranges of device memory. Until it has run, no other process may change them.
using Range = std::pair<const char *, size_t>;
void enqueue_on(std::initializer_list<Range> ranges, CUstream stream, std::function<void()> work);
// Runs work, and fails if another process has changed what any queued work uses.
void watch_shared_memory(const std::function<void()> &work);

} // namespace driver
