// Counters, which a test reads from the JSON file that STREAMD_TEST_DRIVER_COUNTS names.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "driver.h"

namespace {

std::mutex counting;
std::string path;
std::map<std::string, uint64_t> counts;

// A reader sees a whole file at any time. An exchange, unlike a plain rename, makes no file system flush it.
void write_counts() {
    const std::string draft = path + "." + std::to_string(getpid());
    FILE *file = fopen(draft.c_str(), "we");
    if (!file) return; // the test has ended, and taken its folder with it
    char separator = '{';
    for (auto &[name, count] : counts) fprintf(file, "%c\"%s\": %lu", separator, name.c_str(), count), separator = ',';
    fputs("}\n", file);
    fclose(file);
    if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE)) rename(draft.c_str(), path.c_str());
    else unlink(draft.c_str());
}

} // namespace

void driver::count(const char *name, uint64_t amount) {
    const char *wanted = getenv("STREAMD_TEST_DRIVER_COUNTS");
    if (!wanted || !*wanted) return;
    std::lock_guard<std::mutex> held(counting);
    if (path != wanted) path = wanted, counts = {{"bytes_to_device", 0}, {"bytes_to_host", 0}};
    counts[name] += amount;
    write_counts();
}
