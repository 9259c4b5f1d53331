// The kernels for AVX-512 F and BW. They do without VBMI, which Skylake and Cascade Lake lack.
#include "pass.h"

#ifdef STREAMD_EMULATE_AVX512
#include "avx512_emulated.h"
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512bw,fma,f16c")))
#endif

#define INLINE static inline __attribute__((always_inline)) TARGET
#define ENTRY streamd_pass_avx512

typedef __m512i Ints;
typedef __m512 Floats;
#define V(operation) _mm512_##operation
#define BITS(operation) _mm512_##operation##_si512

enum { WINDOW = 128, WINDOW_STARTS = 1, WINDOW_SHUFFLE_BYTES = 128 };

// A permute brings each lane the word that holds its sample, and a shuffle takes the sample out of it.
INLINE Ints pick(const uint8_t *row, const int32_t *starts, const uint8_t *shuffle) {
    const uint8_t *window = row + starts[0];
    Ints words = _mm512_permutex2var_epi16(_mm512_loadu_si512(window), _mm512_load_si512(shuffle + 64),
                                           _mm512_loadu_si512(window + 64));
    return _mm512_shuffle_epi8(words, _mm512_load_si512(shuffle));
}

INLINE Ints load_bytes_32(const uint8_t *from) { return _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from)); }

// Stores the low byte of each 32-bit lane.
INLINE void store_bytes_32(uint8_t *to, Ints lanes) { _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8(lanes)); }

INLINE void store_bytes_16(uint8_t *to, Ints lanes) { _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi16_epi8(lanes)); }

INLINE Floats load_halves(const uint8_t *from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from)); }

INLINE void store_halves(uint8_t *to, Floats values) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#include "walk.h"
