// The kernels. Each runs many passes, of any frames, or all the rows of a reply, with blockIdx.z saying which.
// A tensor has at most 2^30 values.
#include <cuda_fp16.h>

#include <cstring>
#include <type_traits>

#include "../pass.h"
#include "../quad.h"
#include "../suppression.h"

namespace {

// clang-format off
#include "values.cuh"
#include "sample.cuh"
#include "ops.cuh"
#include "quad.cuh"
#include "transpose.cuh"
#include "suppress.cuh"
// clang-format on

// A thread makes one pixel. A warp covers 32 neighbours in a row, so its stores coalesce.
template <int Type, typename Real> __device__ void run(const Pass &p) {
    const int x = blockIdx.x * BLOCK_WIDTH + threadIdx.x, y = blockIdx.y * BLOCK_HEIGHT + threadIdx.y;
    if (x >= p.out_width || y >= p.out_height) return;
    Pixel<Real> pixel = {{p.fill, p.fill, p.fill}};
    if (x >= p.left && x < p.left + p.width && y >= p.top && y < p.top + p.height) {
        const Sampler<Type, Real> sampler = {p};
        pixel = p.warp.used ? sampler.template content<true>(x - p.left, y - p.top)
                            : sampler.template content<false>(x - p.left, y - p.top);
    }
    if (p.op_count) pixel = cast<Real>(apply_ops(p, cast<float>(pixel), p.op_count));
    EACH_CHANNEL {
        const Real value = fma(pixel.channel[c], either<Real>(p.narrow_scale[c], p.scale[c]),
                               either<Real>(p.narrow_offset[c], p.offset[c]));
        pixel.channel[c] = saturate(p.floor ? floor(value) : value, p.out_range);
    }
    const int at = y * p.out_width + x;
    store(p.out_type, p.out, p.out_planar ? at : p.out_channels * at, p.out_planar ? p.out_width * p.out_height : 1,
          p.out_channels, pixel);
}

// A pass that takes a mean has no warp.
__device__ void measure(Pass &p) {
    const Sampler<ANY, float> sampler = {p};
    double sum = 0;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < p.width * p.height; i += gridDim.x * THREADS)
        sum += gray_of(((const Op *)p.ops)[p.measured],
                       apply_ops(p, sampler.content<false>(i % p.width, i / p.width), p.measured));
    if (sum != 0) atomicAdd((unsigned long long *)&p.gray_sum, (unsigned long long)llrint(sum * GRAY_UNIT));
}

} // namespace

// Asking for three blocks on a multiprocessor allows 80 registers. Left to itself, ptxas spills to fit more.
#define KERNEL(name, Description, ...)                                                                                 \
    extern "C" __global__ void __launch_bounds__(THREADS, 3) name(Description *__restrict__ passes) {                  \
        __VA_ARGS__(passes[blockIdx.z]);                                                                               \
    }

KERNEL(pass_uint8, const Pass, run<U8, float>)
KERNEL(pass_uint16, const Pass, run<U16, float>)
KERNEL(pass_floats, const Pass, run<ANY, float>)
KERNEL(pass_doubles, const Pass, run<ANY, double>)
KERNEL(sum_grays, Pass, measure)
KERNEL(transpose_1, const Pass, transpose<uint8_t>)
KERNEL(transpose_2, const Pass, transpose<uint16_t>)
KERNEL(transpose_4, const Pass, transpose<uint32_t>)
KERNEL(transpose_8, const Pass, transpose<uint64_t>)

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
