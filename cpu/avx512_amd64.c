// The kernels for AVX-512 F, BW, DQ and VL. They do without VBMI, which Skylake and Cascade Lake lack.
#include "pass.h"

#ifdef STREAMD_EMULATE_AVX512
#include "avx512_emulated.h"
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma,f16c,prfchw")))
#endif

#define INLINE static inline __attribute__((always_inline)) TARGET
#define ENTRY(name) streamd_##name##_avx512

typedef __m512i Ints;
typedef __m512 Floats;
typedef __m512d Doubles;
#define V(operation) _mm512_##operation
#define BITS(operation) _mm512_##operation##_si512

enum { WINDOW = 128, WINDOW_STARTS = 1, WORD_SHUFFLE_BYTES = 128 };

// A permute brings each lane the word that holds its sample, and a shuffle takes the sample out of it.
INLINE Ints pick(const uint8_t *row, const int32_t *starts, const uint8_t *shuffle, int shuffle_bytes) {
    const uint8_t *window = row + starts[0];
    Ints words = _mm512_permutex2var_epi16(_mm512_loadu_si512(window), _mm512_load_si512(shuffle + shuffle_bytes - 64),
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

INLINE Ints load_words_32(const uint8_t *from) { return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from)); }
INLINE Ints load_bytes_16(const uint8_t *from) { return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from)); }

// Stores the low word of each 32-bit lane.
INLINE void store_words_32(uint8_t *to, Ints lanes) { _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16(lanes)); }

// Packing takes each lane's halves from two vectors in turn. This puts all of the first before the second.
INLINE Ints sort_packed(Ints packed) { return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed); }

// The reverse: after this, unpacking the low parts gives the first half in order.
INLINE Ints sort_to_unpack(Ints words) { return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 3, 6, 2, 5, 1, 4, 0), words); }

// Deals out dwords to the lanes in turn, so that widening each lane's first one gives the first dwords in order.
INLINE Ints deal_dwords(Ints dwords) {
    return _mm512_permutexvar_epi32(_mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0), dwords);
}

INLINE Doubles load_as_doubles(const int32_t *from) { return _mm512_cvtepi32_pd(_mm256_loadu_si256((const __m256i *)from)); }
INLINE void store_truncated(int32_t *to, Doubles values) { _mm256_storeu_si256((__m256i *)to, _mm512_cvttpd_epi32(values)); }

INLINE Floats round_down(Floats values) { return _mm512_roundscale_ps(values, _MM_FROUND_TO_NEG_INF); }
INLINE Floats round_to_even(Floats values) { return _mm512_roundscale_ps(values, _MM_FROUND_TO_NEAREST_INT); }
INLINE Doubles round_doubles_down(Doubles values) { return _mm512_roundscale_pd(values, _MM_FROUND_TO_NEG_INF); }
INLINE Doubles truncate_doubles(Doubles values) { return _mm512_roundscale_pd(values, _MM_FROUND_TO_ZERO); }

INLINE __m128i load_lane(const uint8_t *from) { return _mm_loadu_si128((const __m128i *)from); }
INLINE Ints in_each_lane(const uint8_t *from) { return _mm512_broadcast_i32x4(load_lane(from)); }

INLINE Ints load_lanes(const uint8_t *from, ptrdiff_t pitch) {
    const Ints two = _mm512_inserti32x4(_mm512_castsi128_si512(load_lane(from)), load_lane(from + pitch), 1);
    return _mm512_inserti32x4(_mm512_inserti32x4(two, load_lane(from + 2 * pitch), 2), load_lane(from + 3 * pitch), 3);
}

// Stores the first lane of each of 3 or 4 parts, then the second of each, and so on.
INLINE void store_woven(uint8_t *to, const Ints *parts, int count) {
    const Ints a = parts[0], b = parts[1], c = parts[2], d = parts[count - 1];
    if (count == 3) {
#define WOVEN(ab, with_c)                                                                                              \
    _mm512_permutex2var_epi64(_mm512_permutex2var_epi64(a, _mm512_set_epi64 ab, b), _mm512_set_epi64 with_c, c)
        _mm512_storeu_si512(to, WOVEN((3, 2, 0, 0, 9, 8, 1, 0), (7, 6, 9, 8, 3, 2, 1, 0)));
        _mm512_storeu_si512(to + 64, WOVEN((13, 12, 5, 4, 0, 0, 11, 10), (7, 6, 5, 4, 11, 10, 1, 0)));
        _mm512_storeu_si512(to + 128, WOVEN((0, 0, 15, 14, 7, 6, 0, 0), (15, 14, 5, 4, 3, 2, 13, 12)));
#undef WOVEN
        return;
    }
    const Ints early_ab = _mm512_shuffle_i32x4(a, b, 0x44), early_cd = _mm512_shuffle_i32x4(c, d, 0x44);
    const Ints late_ab = _mm512_shuffle_i32x4(a, b, 0xee), late_cd = _mm512_shuffle_i32x4(c, d, 0xee);
    _mm512_storeu_si512(to, _mm512_shuffle_i32x4(early_ab, early_cd, 0x88));
    _mm512_storeu_si512(to + 64, _mm512_shuffle_i32x4(early_ab, early_cd, 0xdd));
    _mm512_storeu_si512(to + 128, _mm512_shuffle_i32x4(late_ab, late_cd, 0x88));
    _mm512_storeu_si512(to + 192, _mm512_shuffle_i32x4(late_ab, late_cd, 0xdd));
}

#include "pairs_amd64.h"

INLINE Floats load_pairs(const uint32_t *pixels, const uint32_t *at) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(load_four_pairs(pixels, at)), load_four_pairs(pixels, at + 8), 1);
}

INLINE int any(Ints mask) { return _mm512_test_epi32_mask(mask, mask); }

#include "walk.h"

#include "suppress.h"
