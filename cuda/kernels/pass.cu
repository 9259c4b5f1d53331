// The kernels. Each runs many passes, of any frames, or all the rows of a reply, with blockIdx.z saying which.
// A tensor has at most 2^30 values.
#include <cuda_fp16.h>

#include <cstring>
#include <type_traits>

#include "../pass.h"
#include "../quad.h"
#include "../strip.h"
#include "../suppression.h"

namespace {

// clang-format off
#include "values.cuh"
#include "levels.cuh"
#include "sample.cuh"
#include "ops.cuh"
#include "finish.cuh"
#include "direct.cuh"
#include "neighbours.cuh"
#include "strip.cuh"
#include "quad.cuh"
#include "transpose.cuh"
#include "suppress.cuh"
// clang-format on

} // namespace

// Asking for three blocks on a multiprocessor allows 80 registers, and two 128. Left to itself, ptxas spills.
#define KERNEL(name, blocks, Description, ...)                                                                         \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks) name(Description *__restrict__ passes) {             \
        __VA_ARGS__(passes[blockIdx.z]);                                                                               \
    }

KERNEL(pass_uint8, 2, const Pass, run<U8, float, NEVER>)
KERNEL(pass_uint16, 2, const Pass, run<U16, float, NEVER>)
KERNEL(warp_uint8, 2, const Pass, run<U8, float, ALWAYS>)
KERNEL(warp_uint16, 2, const Pass, run<U16, float, ALWAYS>)
KERNEL(pass_floats, 2, const Pass, run<ANY, float, SOMETIMES>)
KERNEL(pass_doubles, 1, const Pass, run<ANY, double, SOMETIMES>)
KERNEL(sum_grays, 2, Pass, measure)

// The tile has room for an odd pitch, which spreads a column over the banks.
#define TRANSPOSE_KERNEL(name, T)                                                                                      \
    extern "C" __global__ void __launch_bounds__(THREADS, 3) name(const Pass *__restrict__ passes) {                   \
        __shared__ T tile[TILE_ELEMENTS * 3 / 2];                                                                      \
        transpose(passes[blockIdx.z], tile);                                                                           \
    }

TRANSPOSE_KERNEL(transpose_1, uint8_t)
TRANSPOSE_KERNEL(transpose_2, uint16_t)
TRANSPOSE_KERNEL(transpose_4, uint32_t)
TRANSPOSE_KERNEL(transpose_8, uint64_t)

// Their shared memory leaves room for eight blocks on a multiprocessor, or six with four sums.
#define STRIP_KERNEL(name, Sample, Sums)                                                                               \
    extern "C" __global__ void __launch_bounds__(STRIP_THREADS, Sums == 2 ? 8 : 6)                                     \
        name(const Pass *__restrict__ passes) {                                                                        \
        __shared__ Line lines[STRIP_ROWS_##Sums];                                                                      \
        run_strip<Sample, Sums>(passes[blockIdx.z], lines);                                                            \
    }

STRIP_KERNEL(strip_uint8_2, uint8_t, 2)
STRIP_KERNEL(strip_uint8_4, uint8_t, 4)
STRIP_KERNEL(strip_uint16_2, uint16_t, 2)
STRIP_KERNEL(strip_uint16_4, uint16_t, 4)

#ifndef BY_VALUE // the test driver passes a reference to its copy
#define BY_VALUE(Type) const __grid_constant__ Type
#endif

#define QUAD_KERNEL(name, ...) \
    extern "C" __global__ void __launch_bounds__(THREADS, 3) name(BY_VALUE(Quads) q) { __VA_ARGS__(q.passes[blockIdx.z]); }

QUAD_KERNEL(quad_uint8_1, run_quad<uint8_t, 1, false>)
QUAD_KERNEL(quad_uint8_2, run_quad<uint8_t, 2, false>)
QUAD_KERNEL(quad_uint16_1, run_quad<uint16_t, 1, false>)
QUAD_KERNEL(quad_uint16_2, run_quad<uint16_t, 2, false>)
QUAD_KERNEL(quad_uint8_1_paired, run_quad<uint8_t, 1, true>)
QUAD_KERNEL(quad_uint8_2_paired, run_quad<uint8_t, 2, true>)
QUAD_KERNEL(quad_uint16_1_paired, run_quad<uint16_t, 1, true>)
QUAD_KERNEL(quad_uint16_2_paired, run_quad<uint16_t, 2, true>)

#define NMS_KERNEL(step) \
    extern "C" __global__ void __launch_bounds__(THREADS, 3) nms_##step(const Suppression *__restrict__ s) { step(*s); }

NMS_KERNEL(decode)
NMS_KERNEL(rank)
NMS_KERNEL(suppress)
