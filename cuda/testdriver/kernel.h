// What a .cu file needs to compile for the host. The compiler is told to include it first.
#pragma once

#include <cuda_fp16.h>
#include <vector_types.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#undef __shared__
#undef __launch_bounds__
// Blocks run one at a time, so they can all use the same variable. The driver poisons the section between them.
// GCC ignores a section in a template, so shared memory is declared outside templates.
#define __shared__ static __attribute__((section("shared_memory")))
#define __launch_bounds__(...)
#define BY_VALUE(Type) const Type &

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
void __syncthreads();

using std::floor, std::fma, std::fmax, std::fmin, std::max, std::min, std::rint;

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
// A double holds every sum that the kernels ask this for.
inline float __fmaf_rd(float a, float b, float c) {
    const double exact = (double)a * b + c;
    const float nearest = exact;
    return nearest > exact ? std::nextafter(nearest, -INFINITY) : nearest;
}
inline int __double2int_rd(double value) { return std::clamp<double>(floor(value), INT32_MIN, INT32_MAX); }
inline float __saturatef(float value) { return value > 0 ? min(value, 1.f) : 0; }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const uint64_t bytes = (uint64_t)high << 32 | low;
    const auto byte = [&](int i) { return (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i; };
    return byte(0) | byte(1) | byte(2) | byte(3);
}

// These two give IEEE's results. They go around subnormal floats, at which a GPU is quick and many hosts are not.
inline float __fmaf_rn(float a, float b, float c) {
    const unsigned bits = __float_as_uint(a);
    return bits < 1 << 23 && std::abs(b) >= 1 ? fmaf(bits * 0x1p-24f, b * 0x1p-125f, c) : fmaf(a, b, c);
}
inline float __fmul_rn(float a, float b) {
    const double exact = (double)a * b;
    return exact > 0 && exact < 0x1p-126 ? __uint_as_float(exact * 0x1p149 + 0x1p52 - 0x1p52) : (float)exact;
}

template <typename T> T atomicAdd(T *at, T value) { return std::exchange(*at, *at + value); }

template <typename T> T __ldg(const T *at) { return *at; }
template <typename T> void __stcs(T *at, T value) { *at = value; }
