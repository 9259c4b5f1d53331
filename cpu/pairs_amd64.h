// Loads the two pixels at each of at[0], at[1], at[4] and at[5]. A broadcast from memory needs no
// shuffle, so this is faster than a gather on most processors, and many times so on those with Downfall's fix.
INLINE __m256 load_four_pairs(const uint32_t *pixels, const uint32_t *at) {
#define PAIR(i) _mm256_castpd_ps(_mm256_broadcast_sd((const double *)(pixels + at[i])))
    return _mm256_blend_ps(_mm256_blend_ps(PAIR(0), PAIR(1), 0xcc), _mm256_blend_ps(PAIR(4), PAIR(5), 0xcc), 0xf0);
#undef PAIR
}
