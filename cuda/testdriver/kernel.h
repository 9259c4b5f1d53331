// What a .cu file needs to compile for the host. The compiler is told to include it first.
#pragma once

#include <cuda_fp16.h>
#include <vector_types.h>

#include <algorithm>
#include <cmath>
#include <utility>

#undef __shared__
#undef __launch_bounds__
// Blocks run one at a time, so they can all use the same variable.
#define __shared__ static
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
template <typename T> T atomicAdd(T *at, T value) { return std::exchange(*at, *at + value); }

template <typename T> T __ldg(const T *at) { return *at; }
template <typename T> void __stcs(T *at, T value) { *at = value; }
