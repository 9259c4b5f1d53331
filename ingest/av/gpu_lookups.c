//go:build cuda

// libavcodec finds NVDEC's functions with dlsym, and has no hook for them. So its own entry for dlsym, in the table
// that the dynamic linker fills, is replaced. Where that cannot be done, FFmpeg calls the driver directly.
#define _GNU_SOURCE
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu_sessions.h"

// The linker has made most of a library's addresses absolute, but on some systems it leaves them as offsets.
static const void *address_in(const struct dl_phdr_info *library, ElfW(Addr) address) {
    return (const void *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static const ElfW(Phdr) *segment_of(const struct dl_phdr_info *library, ElfW(Word) type) {
    for (int i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == type) return &library->dlpi_phdr[i];
    return NULL;
}

static ElfW(Xword) dynamic_value(const struct dl_phdr_info *library, ElfW(Sxword) tag) {
    const ElfW(Dyn) *entry = (const void *)(library->dlpi_addr + segment_of(library, PT_DYNAMIC)->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// The whole pages of the segment PT_GNU_RELRO are read-only once the library is loaded.
static void overwrite(const struct dl_phdr_info *library, ElfW(Addr) offset, void *function) {
    const ElfW(Phdr) *sealed = segment_of(library, PT_GNU_RELRO);
    const size_t page_size = sysconf(_SC_PAGESIZE), page_mask = ~(page_size - 1);
    const bool is_sealed =
        sealed && offset >= (sealed->p_vaddr & page_mask) && offset < ((sealed->p_vaddr + sealed->p_memsz) & page_mask);
    void *page = (void *)(library->dlpi_addr + (offset & page_mask));
    if (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE)) return;
    __atomic_store_n((void **)(library->dlpi_addr + offset), function, __ATOMIC_RELEASE);
    if (is_sealed) mprotect(page, page_size, PROT_READ);
}

static void redirect_in_table(const struct dl_phdr_info *library, int table_tag, int size_tag, void *look_up) {
    const ElfW(Rela) *relocations = address_in(library, dynamic_value(library, table_tag));
    const ElfW(Sym) *symbols = address_in(library, dynamic_value(library, DT_SYMTAB));
    const char *names = address_in(library, dynamic_value(library, DT_STRTAB));
    const size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, "dlsym"))
            overwrite(library, relocations[i].r_offset, look_up);
}

static int redirect_if_libavcodec(struct dl_phdr_info *library, size_t size, void *look_up) {
    if (!strstr(library->dlpi_name, "/libavcodec.so")) return 0;
    redirect_in_table(library, DT_JMPREL, DT_PLTRELSZ, look_up);
    redirect_in_table(library, DT_RELA, DT_RELASZ, look_up); // if it was built with -fno-plt
    return 0;
}

void streamd_redirect_lookups(void *(*look_up)(void *, const char *)) {
    dl_iterate_phdr(redirect_if_libavcodec, look_up);
}
