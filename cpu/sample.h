// Row kernels that turn integer samples into a row of uint8 content.
//
// A tap is one source pixel that a column needs. Taps are picked out of the planes first and converted
// to RGB second, so the cost follows the size of the result, not of the frame. They are clamped and
// rounded before they are blended, as the unfused stages do, and are kept as 64 times their value.

enum { TAP_SHIFT = 6 };

// Picks is a place in a Component's tables.
typedef struct {
    const uint8_t *shuffles;
    const int32_t *starts;
    int pitch; // from one window's shuffle to the next
} Picks;

INLINE Picks picks_after(Picks picks, int windows) {
    return (Picks){picks.shuffles + windows * picks.pitch, picks.starts + windows * WINDOW_STARTS, picks.pitch};
}

INLINE Picks picks_of(const Work *w, int component, int vector) {
    const Component *at = &w->pass->reader.components[component];
    return picks_after((Picks){w->tables + at->shuffles, (const int32_t *)(w->tables + at->starts), at->shuffle_bytes},
                       vector * at->windows);
}

// Returns a vector of samples, with a byte in the high half of its lane.
INLINE Ints gather(const uint8_t *row, const uint8_t *later_row, Picks picks, int windows) {
    Ints samples = BITS(setzero)();
    do {
        samples |= pick(row, picks.starts, picks.shuffles, picks.pitch);
        // Shrinking skips rows, which the processor's own prefetcher does not foresee.
        for (int line = 0; line < WINDOW; line += 64) fetch_later(later_row + picks.starts[0] + line);
        picks = picks_after(picks, 1);
    } while (--windows);
    return samples;
}

// Clamps to 0..255 and drops the fraction. To round to nearest, the bias has already added a half.
INLINE Ints to_level(Ints value) {
    const Ints top = V(set1_epi16)(255 << TAP_SHIFT);
    return BITS(and)(V(min_epi16)(V(max_epi16)(value, BITS(setzero)()), top), top);
}

// Color is plan.Color in every lane.
typedef struct {
    Ints luma, bias, first_v, middle_u, middle_v, last_u;
    int floors;
} Color;

// floors is the reader's, which a quick loop takes as constant.
INLINE Color color_of(const Reader *r, int floors) {
    return (Color){V(set1_epi16)(r->luma),     V(set1_epi16)(r->bias),     V(set1_epi16)(r->first_v),
                   V(set1_epi16)(r->middle_u), V(set1_epi16)(r->middle_v), V(set1_epi16)(r->last_u), floors};
}

// These take samples that fill their lanes. A channel is the sum of the luma and its share of the chroma.
INLINE Ints luma_of(const Color *k, Ints y) { return V(add_epi16)(V(mulhi_epu16)(y, k->luma), k->bias); }

INLINE void chroma_of(const Color *k, Ints u, Ints v, Ints shares[CHANNELS]) {
    const Ints neutral = V(set1_epi16)(INT16_MIN);
    u ^= neutral, v ^= neutral;
    if (k->floors) {
        u = V(srai_epi16)(u, 5), v = V(srai_epi16)(v, 5); // in eighths
        shares[0] = V(mulhi_epi16)(v, k->first_v), shares[2] = V(mulhi_epi16)(u, k->last_u);
        shares[1] = V(add_epi16)(V(mulhi_epi16)(u, k->middle_u), V(mulhi_epi16)(v, k->middle_v));
        for (int c = 0; c < CHANNELS; c++) shares[c] = V(slli_epi16)(shares[c], TAP_SHIFT);
        return;
    }
    shares[0] = V(mulhrs_epi16)(v, k->first_v), shares[2] = V(mulhrs_epi16)(u, k->last_u);
    shares[1] = V(add_epi16)(V(mulhrs_epi16)(u, k->middle_u), V(mulhrs_epi16)(v, k->middle_v));
}

// Returns one channel of pixels that have a share for each pair. Each lane has its even pixels first, and then its odd ones.
INLINE Ints levels_of_pairs(const Color *k, Ints y, Ints shares) {
    const Ints even = luma_of(k, V(slli_epi16)(y, 8)), odd = luma_of(k, y & V(set1_epi16)(-256));
    return V(packus_epi16)(V(srai_epi16)(V(adds_epi16)(even, shares), TAP_SHIFT),
                           V(srai_epi16)(V(adds_epi16)(odd, shares), TAP_SHIFT));
}

// What is picked is kept as taps, or as the bytes or words that it was.
enum { AS_TAPS, AS_BYTES, AS_WORDS };

INLINE void copy_picks(uint8_t *to, const uint8_t *row, const uint8_t *later, Picks picks, int windows, int count, int form) {
    for (int i = 0; i < count; i += LANES_16, picks = picks_after(picks, windows)) {
        const Ints samples = gather(row, later, picks, windows);
        if (form == AS_BYTES) store_bytes_16(to + i, V(srli_epi16)(samples, 8));
        else store(to + 2 * i, form == AS_TAPS ? V(srli_epi16)(samples, 8 - TAP_SHIFT) : samples);
    }
}

INLINE void blend_picks(uint8_t *to, const uint8_t *row, const uint8_t *later, Picks picks, int windows, int count,
                        const uint8_t *weights) {
    for (int i = 0; i < 4 * count; i += 2 * LANES_8) {
        Ints sums[2];
        for (int j = 0; j < 2; j++, picks = picks_after(picks, windows)) {
            const Ints sum =
                V(madd_epi16)(V(srli_epi16)(gather(row, later, picks, windows), 8), load(weights + i + j * LANES_8));
            sums[j] = V(srli_epi32)(V(add_epi32)(sum, V(set1_epi32)(1 << (13 - TAP_SHIFT))), 14 - TAP_SHIFT);
        }
        store(to + i / 2, sort_packed(V(packs_epi32)(sums[0], sums[1])));
    }
}

// Picks from row y of an RGB source, and starts to fetch the row later_y.
static TARGET void pick_row(const Work *w, int y, int later_y, int form, uint8_t *out, size_t pitch) {
    const Reader *r = &w->pass->reader;
    for (int c = 0; c < r->planes; c++, out += pitch) {
        const Component *at = &r->components[c];
        const uint8_t *row = source_row(w, c, y), *later = source_row(w, c, later_y), *weights = w->tables + r->blend.weights;
        const Picks picks = picks_of(w, c, 0);
        uint8_t short_row[MAX_WINDOW];
        if (at->row_bytes < WINDOW) row = memcpy(short_row, row, at->row_bytes);
        if (r->blend.fractions && at->windows == 1) blend_picks(out, row, later, picks, 1, r->blend.taps, weights);
        else if (r->blend.fractions) blend_picks(out, row, later, picks, at->windows, r->blend.taps, weights);
        else if (form == AS_BYTES && at->windows == 1) copy_picks(out, row, later, picks, 1, r->blend.taps, AS_BYTES);
        else copy_picks(out, row, later, picks, at->windows, r->blend.taps, form);
    }
}

INLINE Ints share_of(float weight) { return V(set1_epi16)((int16_t)LEAST(weight * 32768 + 0.5f, INT16_MAX)); }

// The weight is of b, in 32768ths.
INLINE Ints mix_taps(Ints a, Ints b, Ints weight) { return V(add_epi16)(a, V(mulhrs_epi16)(V(sub_epi16)(b, a), weight)); }

// Halves round to even: at 2:1 there are so many that rounding them up would brighten the picture.
INLINE Ints round_fraction(Ints values, int bits) {
    const Ints odd = V(srli_epi16)(values, bits) & V(set1_epi16)(1), under_half = V(set1_epi16)((1 << (bits - 1)) - 1);
    return V(srli_epi16)(V(add_epi16)(V(add_epi16)(values, under_half), odd), bits);
}

INLINE Ints round_taps(Ints taps) { return round_fraction(taps, TAP_SHIFT); }

// Adding this rounds a float, and leaves the integer in its low bits.
#define ROUNDER 0x1p23f

// Returns each pair of taps as a level, plus ROUNDER.
INLINE Floats blend_pairs(Ints taps, Ints weights) {
    return V(fmadd_ps)(V(cvtepi32_ps)(V(madd_epi16)(taps, weights)), all(1.0f / (1 << (TAP_SHIFT + 14))), all(ROUNDER));
}

// Blends two rows of one plane's taps into uint8.
static TARGET void blend_taps(const Work *w, const Blend *b, const uint8_t *upper, const uint8_t *lower, float weight,
                              uint8_t *out) {
    const Ints down = share_of(weight);
    const uint8_t *across = w->tables + b->weights;
    const int bytes = 2 * b->taps;
    if (b->paired) {
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_32)
            store_bytes_32(out, (Ints)blend_pairs(mix_taps(load(upper + i), load(lower + i), down), load(across + i)));
    } else if (upper == lower && !b->fractions) {
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_16)
            store_bytes_16(out, V(srli_epi16)(load(upper + i), TAP_SHIFT));
    } else {
        for (int i = 0; i < bytes; i += 2 * LANES_8, out += LANES_8) {
            const Ints first = mix_taps(load(upper + i), load(lower + i), down);
            const Ints second = mix_taps(load(upper + i + LANES_8), load(lower + i + LANES_8), down);
            store(out, sort_packed(V(packus_epi16)(round_taps(first), round_taps(second))));
        }
    }
}
