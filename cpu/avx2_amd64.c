// The kernels for AVX2 with FMA and F16C.
#include <immintrin.h>

#include "pass.h"

#define TARGET __attribute__((target("avx2,fma,f16c,prfchw")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define ENTRY(name) streamd_##name##_avx2

typedef __m256i Ints;
typedef __m256 Floats;
typedef __m256d Doubles;
#define V(operation) _mm256_##operation
#define BITS(operation) _mm256_##operation##_si256

enum { WINDOW = 16, WINDOW_STARTS = 2, WORD_SHUFFLE_BYTES = 32 };

// A byte shuffle stays within each half of a vector, so each half has a window of its own.
INLINE Ints pick(const uint8_t *row, const int32_t *starts, const uint8_t *shuffle, int shuffle_bytes) {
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

INLINE Ints load_words_32(const uint8_t *from) { return _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)from)); }
INLINE Ints load_bytes_16(const uint8_t *from) { return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from)); }

// Stores the low word of each 32-bit lane.
INLINE void store_words_32(uint8_t *to, Ints lanes) {
    Ints halves = _mm256_shuffle_epi8(lanes, _mm256_set1_epi64x(0x0d0c090805040100));
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0x08)));
}

// Packing takes each lane's halves from two vectors in turn. This puts all of the first before the second.
INLINE Ints sort_packed(Ints packed) { return _mm256_permute4x64_epi64(packed, 0xd8); }

// The reverse: after this, unpacking the low parts gives the first half in order.
INLINE Ints sort_to_unpack(Ints words) { return _mm256_permute4x64_epi64(words, 0xd8); }

// Deals out dwords to the lanes in turn, so that widening each lane's first one gives the first dwords in order.
INLINE Ints deal_dwords(Ints dwords) { return _mm256_permutevar8x32_epi32(dwords, _mm256_set_epi32(7, 5, 3, 1, 6, 4, 2, 0)); }

INLINE Doubles load_as_doubles(const int32_t *from) { return _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)from)); }
INLINE void store_truncated(int32_t *to, Doubles values) { _mm_storeu_si128((__m128i *)to, _mm256_cvttpd_epi32(values)); }

INLINE Floats round_down(Floats values) { return _mm256_floor_ps(values); }
INLINE Floats round_to_even(Floats values) { return _mm256_round_ps(values, _MM_FROUND_TO_NEAREST_INT); }
INLINE Doubles round_doubles_down(Doubles values) { return _mm256_floor_pd(values); }
INLINE Doubles truncate_doubles(Doubles values) { return _mm256_round_pd(values, _MM_FROUND_TO_ZERO); }

INLINE Ints in_each_lane(const uint8_t *from) { return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)from)); }
INLINE Ints load_lanes(const uint8_t *from, ptrdiff_t pitch) {
    return _mm256_loadu2_m128i((const __m128i *)(from + pitch), (const __m128i *)from);
}

// Stores the first lane of each of 3 or 4 parts, and then the second of each.
INLINE void store_woven(uint8_t *to, const Ints *parts, int count) {
    Ints *out = (Ints *)to;
    _mm256_storeu_si256(out, _mm256_permute2x128_si256(parts[0], parts[1], 0x20));
    if (count == 3) {
        _mm256_storeu_si256(out + 1, _mm256_permute2x128_si256(parts[2], parts[0], 0x30));
    } else {
        _mm256_storeu_si256(out + 1, _mm256_permute2x128_si256(parts[2], parts[3], 0x20));
        _mm256_storeu_si256(out + 2, _mm256_permute2x128_si256(parts[0], parts[1], 0x31));
    }
    _mm256_storeu_si256(out + count - 1, _mm256_permute2x128_si256(parts[count - 2], parts[count - 1], 0x31));
}

#include "pairs_amd64.h"

INLINE Floats load_pairs(const uint32_t *pixels, const uint32_t *at) { return load_four_pairs(pixels, at); }

INLINE int any(Ints mask) { return _mm256_movemask_ps(_mm256_castsi256_ps(mask)); }

#include "walk.h"

#include "suppress.h"
