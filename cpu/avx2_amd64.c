// The kernels for AVX2 with FMA and F16C.
#include <immintrin.h>

#include "pass.h"

#define TARGET __attribute__((target("avx2,fma,f16c")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define ENTRY streamd_pass_avx2

typedef __m256i Ints;
typedef __m256 Floats;
#define V(operation) _mm256_##operation
#define BITS(operation) _mm256_##operation##_si256

enum { WINDOW = 16, WINDOW_STARTS = 2, WINDOW_SHUFFLE_BYTES = 32 };

// A byte shuffle stays within each half of a vector, so each half has a window of its own.
INLINE Ints pick(const uint8_t *row, const int32_t *starts, const uint8_t *shuffle) {
    Ints window = _mm256_loadu2_m128i((const __m128i *)(row + starts[1]), (const __m128i *)(row + starts[0]));
    return _mm256_shuffle_epi8(window, _mm256_load_si256((const Ints *)shuffle));
}

INLINE Ints load_bytes_32(const uint8_t *from) { return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)); }

// Stores the low byte of each 32-bit lane.
INLINE void store_bytes_32(uint8_t *to, Ints lanes) {
    Ints halves = _mm256_shuffle_epi8(lanes, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((__m128i *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}

INLINE void store_bytes_16(uint8_t *to, Ints lanes) {
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1)));
}

INLINE Floats load_halves(const uint8_t *from) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)); }

INLINE void store_halves(uint8_t *to, Floats values) {
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#include "walk.h"
