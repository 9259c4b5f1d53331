// Modules and launches. The PTX says which kernels exist; what runs is the host build of the same name.
#include <dlfcn.h>
#include <ucontext.h>
#include <vector_types.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "driver.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

// The linker puts these around the kernels' shared memory.
extern char __start_shared_memory[], __stop_shared_memory[];

// Parameters are integers or pointers of 8 bytes, or one struct whose address is passed, so one signature serves.
using Arguments = std::array<uint64_t, 6>;

struct CUfunc_st {
    void (*entry)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    size_t parameters;
    unsigned max_threads;
    size_t struct_bytes;
};

struct CUmod_st {
    std::string ptx;
    std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned MAX_THREADS = 1024, MAX_BLOCK_DEPTH = 64, MAX_GRID_HEIGHT = 65535, MAX_SHARED_BYTES = 48 << 10,
                   MAX_PARAMETER_BYTES = 4096;
std::set<CUmodule> modules;

// A Fiber is a thread of a block that can stop at a barrier.
struct Fiber {
    ucontext_t context;
    bool finished;
    char stack[64 << 10];
};
std::unique_ptr<Fiber> fibers[MAX_THREADS];
Fiber *running;
ucontext_t scheduler;
std::function<void()> kernel;

void select_thread(unsigned i) { threadIdx = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y}; }

// Runs a thread to its next barrier, and reports whether it came to its end instead.
bool advance(unsigned i, bool from_start) {
    if (!fibers[i]) fibers[i].reset(new Fiber);
    running = fibers[i].get();
    if (from_start) {
        getcontext(&running->context);
        running->context.uc_stack = {running->stack, 0, sizeof running->stack};
        running->context.uc_link = &scheduler;
        running->finished = false;
        makecontext(&running->context, [] { kernel(), running->finished = true; }, 0);
    }
    select_thread(i);
    if (!running->finished) swapcontext(&scheduler, &running->context);
    return std::exchange(running, nullptr)->finished;
}

// All ones are a NaN as a float, and out of range as an index.
void poison_shared_memory() { std::fill(__start_shared_memory, __stop_shared_memory, -1); }

void run_block(const std::vector<unsigned> &order) {
    // All threads reach the same barriers, so if the first meets none the rest need no fibers.
    if (advance(order[0], true)) {
        for (size_t i = 1; i < order.size(); i++) select_thread(order[i]), kernel();
        return;
    }
    for (size_t first = 1, finished = 0; !finished; first = 0) {
        for (size_t i = first; i < order.size(); i++) finished += advance(order[i], first);
        if (finished && finished != order.size()) driver::violation("only some threads of a block reach a barrier");
    }
    poison_shared_memory();
}

void run_grid(dim3 grid, dim3 block) {
    gridDim = grid, blockDim = block;
    std::vector<unsigned> order(block.x * block.y * block.z);
    poison_shared_memory();
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), driver::random);
    for (blockIdx.z = grid.z; blockIdx.z--;)
        for (blockIdx.y = grid.y; blockIdx.y--;)
            for (blockIdx.x = grid.x; blockIdx.x--;) run_block(order);
}

size_t count(const std::string &text, const std::string &part) {
    size_t found = 0;
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at++) found++;
    return found;
}

} // namespace

void __syncthreads() {
    if (!running) driver::violation("only some threads of a block reach a barrier");
    swapcontext(&running->context, &scheduler);
}

// -fsanitize=alignment calls this. A GPU answers the same way.
extern "C" void __ubsan_handle_type_mismatch_v1(void *, void *) { driver::poison(CUDA_ERROR_MISALIGNED_ADDRESS); }

size_t driver::drop_modules() {
    for (CUmodule module : modules) delete module;
    return std::exchange(modules, {}).size();
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    const std::string ptx = (const char *)image;
    if (!count(ptx, ".target sm_")) return CUDA_ERROR_INVALID_PTX;
    return modules.insert(*module = new CUmod_st{ptx, {}}), CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER();
    if (!modules.erase(module)) driver::violation("a module was unloaded that is not loaded");
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER();
    const size_t start = module->ptx.find(std::string(".entry ") + name + "(");
    if (start == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    const std::string head = module->ptx.substr(start, module->ptx.find('{', start) - start);
    const size_t bounds = head.find(".maxntid "), array = head.find('[');
    *function = &(module->functions[name] = {(decltype(CUfunc_st::entry))dlsym(RTLD_DEFAULT, name), count(head, ".param "),
                                             bounds == std::string::npos ? MAX_THREADS : std::stoi(head.substr(bounds + 9)),
                                             array == std::string::npos ? 0 : std::stoul(head.substr(array + 1))});
    if (!(*function)->entry) driver::violation("the kernel %s is in the PTX but not in the sources", name);
    const CUfunc_st &f = **function;
    if (f.parameters != (f.struct_bytes ? 1 : count(head, ".param .u64 ")) || f.parameters > Arguments().size() ||
        f.struct_bytes > MAX_PARAMETER_BYTES)
        driver::violation(
            "the kernel %s must take at most 6 integers or pointers of 8 bytes, or one struct of at most 4 KiB", name);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **) {
    ENTER();
    const uint64_t threads = (uint64_t)block_x * block_y * block_z;
    if (!threads || threads > function->max_threads || block_z > MAX_BLOCK_DEPTH || !grid_x || !grid_y || !grid_z ||
        grid_x > INT32_MAX || std::max(grid_y, grid_z) > MAX_GRID_HEIGHT || shared_bytes > MAX_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    driver::count("bytes_to_device", function->struct_bytes ? function->struct_bytes : 8 * function->parameters);
    Arguments a{};
    for (size_t i = 0; i < function->parameters; i++) a[i] = *(const uint64_t *)parameters[i];
    std::shared_ptr<char[]> copy;
    if (function->struct_bytes) {
        copy.reset(new char[function->struct_bytes]);
        a[0] = (uint64_t)memcpy(copy.get(), parameters[0], function->struct_bytes);
    }
    driver::enqueue(stream, [=, entry = function->entry, kept = copy] {
        if (CUresult error = driver::injected_fault("kernel")) return driver::poison(error);
        kernel = [=] { entry(a[0], a[1], a[2], a[3], a[4], a[5]); };
        run_grid({grid_x, grid_y, grid_z}, {block_x, block_y, block_z});
    });
    return CUDA_SUCCESS;
}
