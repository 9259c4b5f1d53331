// Non-maximum suppression. It does the reference's arithmetic in the reference's order, so it keeps the same boxes.
#include "suppression.h"

INLINE const uint8_t *place(const uint8_t *data, const Field *f, ptrdiff_t candidate, ptrdiff_t value, int type) {
    return data + (f->first + candidate * f->step + value * f->stride) * SIZES[type];
}

INLINE float value_of(const uint8_t *data, const Field *f, ptrdiff_t candidate, ptrdiff_t value) {
    Floats lanes = {0};
    if (f->type == F32) return *(float *)memcpy(&(float){0}, place(data, f, candidate, value, F32), sizeof(float));
    return load_halves(memcpy(&lanes, place(data, f, candidate, value, F16), SIZES[F16]))[0];
}

// Completes a candidate from its best score, and returns where the next goes. Zero times anything but a finite value is NaN.
INLINE Box *consider(const Selection *w, Box *box, int i, float score, int label) {
    const Suppression *s = w->suppression;
    if (s->objectness) score *= value_of(w->scores, &s->scores, i, -1);
    if (w->classes) label = w->classes[i];
    if (label < 0 || !(score > w->thresholds[LEAST(label, s->last_threshold)])) return box;
    float zero = score * 0;
    for (int axis = 0; axis < 2; axis++) {
        const float first = value_of(w->boxes, &s->boxes, i, axis), second = value_of(w->boxes, &s->boxes, i, 2 + axis);
        box->corners[axis] = s->centered ? first - second / 2 : first;
        box->corners[2 + axis] = s->centered ? first + second / 2 : second;
        zero += box->corners[axis] * 0 + box->corners[2 + axis] * 0;
    }
    box->score = score, box->label = label, box->index = i;
    return box + (zero == 0);
}

INLINE Box *decode_one(const Selection *w, Box *out, int i) {
    const Suppression *s = w->suppression;
    float best = value_of(w->scores, &s->scores, i, 0), zero = best * 0;
    int label = 0;
    for (int c = 1; c < s->score_count; c++) {
        const float score = value_of(w->scores, &s->scores, i, c);
        if (zero += score * 0, score > best) best = score, label = c;
    }
    return zero == 0 ? consider(w, out, i, best, label) : out;
}

enum { TILE_VECTORS = 2, TILE = TILE_VECTORS * LANES_32 };

// For a TILE of candidates that lie side by side in each class's row.
INLINE Box *decode_tile(const Selection *w, Box *out, int first, int type) {
    const Suppression *s = w->suppression;
    Floats best[TILE_VECTORS], labels[TILE_VECTORS] = {0}, zeros[TILE_VECTORS] = {0}, label = {0};
    for (int v = 0; v < TILE_VECTORS; v++) best[v] = all(-__builtin_inff());
    const uint8_t *at = place(w->scores, &s->scores, first, 0, type);
    for (int c = 0; c < s->score_count; c++, label += 1, at += s->scores.stride * SIZES[type])
        for (int v = 0; v < TILE_VECTORS; v++) {
            // There are too many rows for the processor to follow.
            __builtin_prefetch(at + (2 * TILE + v * LANES_32) * SIZES[type]);
            const Floats scores = load_as_floats(at + v * LANES_32 * SIZES[type], type);
            labels[v] = choose(scores > best[v], label, labels[v]);
            best[v] = V(max_ps)(scores, best[v]), zeros[v] = V(fmadd_ps)(scores, all(0), zeros[v]);
        }
    for (int v = 0; v < TILE_VECTORS; v++)
        for (int left = any((Ints)((zeros[v] == 0) & (best[v] > s->least_threshold))); left; left &= left - 1) {
            const int lane = __builtin_ctz(left);
            out = consider(w, out, first + v * LANES_32 + lane, best[v][lane], labels[v][lane]);
        }
    return out;
}

// For a candidate whose scores, at least a vector of them, lie side by side.
INLINE Box *decode_across(const Selection *w, Box *out, int i, int type) {
    const Suppression *s = w->suppression;
    const uint8_t *scores = place(w->scores, &s->scores, i, 0, type);
    Floats greatest = all(-__builtin_inff()), zeros = {0};
    EACH_STRIDE(c, s->score_count, LANES_32) {
        const Floats some = load_as_floats(scores + c * SIZES[type], type);
        greatest = V(max_ps)(some, greatest), zeros = V(fmadd_ps)(some, all(0), zeros);
    }
    const float objectness = s->objectness ? value_of(w->scores, &s->scores, i, -1) : 1;
    if (!any((Ints)(greatest * objectness > s->least_threshold)) || any((Ints)(zeros != 0))) return out;
    float best = greatest[0];
    for (int lane = 1; lane < LANES_32; lane++) best = greatest[lane] > best ? greatest[lane] : best;
    EACH_STRIDE(c, s->score_count, LANES_32) {
        const int found = any((Ints)(load_as_floats(scores + c * SIZES[type], type) == best));
        if (found) return consider(w, out, i, best, c + __builtin_ctz(found));
    }
    return out;
}

INLINE int decode(const Selection *w, Box *candidates, int type) {
    const Suppression *s = w->suppression;
    Box *out = candidates;
    int i = 0;
    for (; s->scores.step == 1 && !s->objectness && i + TILE <= s->count; i += TILE) out = decode_tile(w, out, i, type);
    for (; s->scores.stride == 1 && s->score_count >= LANES_32 && i < s->count; i++) out = decode_across(w, out, i, type);
    for (; i < s->count; i++) out = decode_one(w, out, i);
    return out - candidates;
}

// Leaves each candidate's place in the low half of a key, from the best score to the worst. A radix sort is stable.
static TARGET void rank(const Box *candidates, int count, uint64_t *keys) {
    uint32_t starts[4][256] = {0};
    for (int i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &(float){candidates[i].score + 0.0f}, sizeof bits); // which makes the two zeros one
        bits = bits >> 31 ? bits : ~bits & INT32_MAX;
        keys[i] = (uint64_t)bits << 32 | i;
        for (int digit = 0; digit < 4; digit++) starts[digit][bits >> 8 * digit & 255]++;
    }
    for (uint32_t i = 0, totals[4] = {0}; i < 256; i++)
        for (int digit = 0; digit < 4; digit++)
            totals[digit] += starts[digit][i], starts[digit][i] = totals[digit] - starts[digit][i];
    for (int digit = 0; digit < 4; digit++) {
        const uint64_t *from = keys + digit % 2 * count;
        uint64_t *to = keys + (1 - digit % 2) * count;
        for (int i = 0; i < count; i++) to[starts[digit][from[i] >> (32 + 8 * digit) & 255]++] = from[i];
    }
}

// Empty lanes hold boxes that touch nothing.
INLINE int is_suppressed(const Block *blocks, int first, const Box *box, float area, int label, float iou) {
    const Floats x1 = all(box->corners[0]), y1 = all(box->corners[1]), x2 = all(box->corners[2]), y2 = all(box->corners[3]);
    for (; first >= 0; first = blocks[first].next) {
        const Block *b = &blocks[first];
        for (int i = 0; i < b->count; i += LANES_32) {
            const Floats width = V(min_ps)(x2, load_floats(b->corners[2] + i)) - V(max_ps)(x1, load_floats(b->corners[0] + i));
            const Floats height = V(min_ps)(y2, load_floats(b->corners[3] + i)) - V(max_ps)(y1, load_floats(b->corners[1] + i));
            const Floats overlap = V(max_ps)(width, all(0)) * V(max_ps)(height, all(0));
            const Floats share = overlap / (load_floats(b->area + i) + area - overlap);
            if (any((Ints)((share > iou) & ((Mask)load(b->label + i) == label)))) return 1;
        }
    }
    return 0;
}

TARGET int ENTRY(suppress)(const Selection *w) {
    const Suppression *s = w->suppression;
    Box *candidates = (Box *)(w->scratch + s->candidates);
    uint64_t *keys = (uint64_t *)(w->scratch + s->keys);
    Block *blocks = (Block *)(w->scratch + s->blocks);
    const int count = s->scores.type == F32 ? decode(w, candidates, F32) : decode(w, candidates, F16);
    rank(candidates, count, keys);

    int first[BUCKETS], last[BUCKETS], used = 0, kept = 0;
    memset(first, -1, sizeof first);
    for (int i = 0; i < LEAST(count, s->max_candidates) && kept < s->max_detections; i++) {
        const Box *box = &candidates[(uint32_t)keys[i]];
        if (s->iou == __builtin_inff()) { // nothing can be suppressed
            w->kept[kept++] = *box;
            continue;
        }
        const int label = s->agnostic ? 0 : box->label, bucket = label % BUCKETS;
        const float area = (box->corners[2] - box->corners[0]) * (box->corners[3] - box->corners[1]);
        if (is_suppressed(blocks, first[bucket], box, area, label, s->iou)) continue;
        if (first[bucket] < 0 || blocks[last[bucket]].count == BLOCK_BOXES) {
            *(first[bucket] < 0 ? &first[bucket] : &blocks[last[bucket]].next) = used;
            blocks[last[bucket] = used++] = (Block){.next = -1};
        }
        Block *b = &blocks[last[bucket]];
        for (int corner = 0; corner < 4; corner++) b->corners[corner][b->count] = box->corners[corner];
        b->area[b->count] = area, b->label[b->count++] = label;
        w->kept[kept++] = *box;
    }
    return kept;
}
