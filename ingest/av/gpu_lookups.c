//go:build cuda

// libavcodec finds NVDEC's functions with dlsym, and has no hook for them. So its own entry for dlsym, in the table
// that the dynamic linker fills, is replaced.
#define _GNU_SOURCE
#include <libavcodec/avcodec.h>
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
static bool overwrite(const struct dl_phdr_info *library, ElfW(Addr) offset, void *function) {
    const ElfW(Phdr) *sealed = segment_of(library, PT_GNU_RELRO);
    const size_t page_size = sysconf(_SC_PAGESIZE), page_mask = ~(page_size - 1);
    const bool is_sealed =
        sealed && offset >= (sealed->p_vaddr & page_mask) && offset < ((sealed->p_vaddr + sealed->p_memsz) & page_mask);
    void *page = (void *)(library->dlpi_addr + (offset & page_mask));
    if (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE)) return false;
    __atomic_store_n((void **)(library->dlpi_addr + offset), function, __ATOMIC_RELEASE);
    if (is_sealed) mprotect(page, page_size, PROT_READ);
    return true;
}

typedef struct {
    void *look_up;
    int found, replaced;
} Redirection;

static void redirect_in_table(const struct dl_phdr_info *library, int table_tag, int size_tag, Redirection *r) {
    const ElfW(Rela) *relocations = address_in(library, dynamic_value(library, table_tag));
    const ElfW(Sym) *symbols = address_in(library, dynamic_value(library, DT_SYMTAB));
    const char *names = address_in(library, dynamic_value(library, DT_STRTAB));
    const size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, "dlsym")) continue;
        r->found++;
        r->replaced += overwrite(library, relocations[i].r_offset, r->look_up);
    }
}

static bool contains(const struct dl_phdr_info *library, const void *address) {
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const ElfW(Addr) offset = (ElfW(Addr))address - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) return true;
    }
    return false;
}

// It is known by a string of its own, since it may have any name, or be linked into the program.
static int redirect_if_libavcodec(struct dl_phdr_info *library, size_t size, void *redirection) {
    if (!contains(library, avcodec_configuration()) || !segment_of(library, PT_DYNAMIC)) return 0;
    redirect_in_table(library, DT_JMPREL, DT_PLTRELSZ, redirection);
    redirect_in_table(library, DT_RELA, DT_RELASZ, redirection); // if it was built with -fno-plt
    return 1;
}

bool streamd_redirect_lookups(LookUp *look_up) {
    Redirection redirection = {look_up};
    dl_iterate_phdr(redirect_if_libavcodec, &redirection);
    return redirection.found > 0 && redirection.replaced == redirection.found;
}
