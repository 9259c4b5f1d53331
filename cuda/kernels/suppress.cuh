// Non-maximum suppression in three kernels, with blockIdx.z as the row. They do the reference's arithmetic in its order.

__device__ float value_of(const Field &f, int candidate, int value) {
    const int at = (int)blockIdx.z * f.row + candidate * f.step + value * f.stride;
    return f.half ? __half2float(((const __half *)f.first)[at]) : ((const float *)f.first)[at];
}

template <typename T> __device__ T *row_of(uint64_t rows, int length) { return (T *)rows + (size_t)blockIdx.z * length; }

// A thread takes one candidate. A lower key is a better score, and then an earlier candidate, so the order of arrival is lost.
__device__ void decode(const Suppression &s) {
    const int i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= s.count) return;
    Box box = {{}, value_of(s.scores, i, 0), 0, i};
    float zero = box.score * 0; // NaN, once any value is not finite
    for (int c = 1; c < s.score_count; c++) {
        const float score = value_of(s.scores, i, c);
        if (zero += score * 0, score > box.score) box.score = score, box.label = c;
    }
    if (s.objectness) box.score *= value_of(s.scores, i, -1);
    if (s.classes) box.label = row_of<int32_t>(s.classes, s.count)[i];
    if (box.label < 0 || !(box.score > ((const float *)s.thresholds)[min(box.label, s.last_threshold)])) return;
    for (int axis = 0; axis < 2; axis++) {
        const float first = value_of(s.boxes, i, axis), second = value_of(s.boxes, i, 2 + axis);
        box.corners[axis] = s.centered ? first - second / 2 : first;
        box.corners[2 + axis] = s.centered ? first + second / 2 : second;
        zero += box.corners[axis] * 0 + box.corners[2 + axis] * 0;
    }
    if (zero + box.score * 0 != 0) return;
    const uint32_t bits = __float_as_uint(box.score + 0.0f), order = bits >> 31 ? bits : ~bits & INT32_MAX;
    row_of<Box>(s.candidates, s.count)[i] = box;
    row_of<uint64_t>(s.keys, s.key_count)[atomicAdd(row_of<unsigned>(s.found, 1), 1u)] = (uint64_t)order << 32 | i;
}

// One block sorts a row's keys with a bitonic network, which is only as large as the candidates that were found.
__device__ void rank(const Suppression &s) {
    uint64_t *keys = row_of<uint64_t>(s.keys, s.key_count);
    const unsigned found = *row_of<unsigned>(s.found, 1);
    unsigned size = 1;
    while (size < found) size *= 2;
    for (unsigned i = found + threadIdx.x; i < size; i += THREADS) keys[i] = UINT64_MAX;
    for (unsigned run = 2; run <= size; run *= 2)
        for (unsigned gap = run / 2; gap; gap /= 2) {
            __syncthreads();
            for (unsigned pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                const unsigned i = 2 * pair - (pair & (gap - 1));
                const uint64_t a = keys[i], b = keys[i + gap];
                if ((a > b) == !(i & run)) keys[i] = b, keys[i + gap] = a;
            }
        }
}

__device__ bool suppresses(const Suppression &s, const Box &kept, const Box &box) {
    if (!s.agnostic && kept.label != box.label) return false;
    const float *a = kept.corners, *b = box.corners;
    const float overlap = fmax(fmin(a[2], b[2]) - fmax(a[0], b[0]), 0.0f) * fmax(fmin(a[3], b[3]) - fmax(a[1], b[1]), 0.0f);
    return overlap > 0 && overlap / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - overlap) > s.iou;
}

// One block walks a row, a candidate for each thread at a time. Each thread finds out whether a kept box suppresses
// its own, and which better ones of the same turn would. That leaves one thread only bits to go through in order.
__device__ void suppress(const Suppression &s) {
    enum { WORDS = THREADS / 32 };
    __shared__ Box turn[THREADS];
    __shared__ uint32_t rivals[WORDS][THREADS], chosen[WORDS];
    __shared__ bool alive[THREADS];
    __shared__ int kept_count;
    Box *kept = row_of<Box>(s.kept, s.max_detections);
    const int me = threadIdx.x, count = min(*row_of<int>(s.found, 1), s.max_candidates);
    const bool can_suppress = s.iou * 0 == 0; // no overlap is more than an infinite one
    if (me == 0) kept_count = 0;
    __syncthreads();
    for (int first = 0; first < count && kept_count < s.max_detections; first += THREADS) {
        alive[me] = first + me < count;
        if (alive[me])
            turn[me] = row_of<Box>(s.candidates, s.count)[(uint32_t)row_of<uint64_t>(s.keys, s.key_count)[first + me]];
        for (int i = 0; i < kept_count && alive[me] && can_suppress; i++) alive[me] = !suppresses(s, kept[i], turn[me]);
        __syncthreads();
        for (int word = 0; word < WORDS && alive[me]; word++) {
            uint32_t bits = 0;
            for (int i = 32 * word; i < min(32 * word + 32, me); i++)
                bits |= (uint32_t)(alive[i] && suppresses(s, turn[i], turn[me])) << i % 32;
            rivals[word][me] = bits;
        }
        if (me < WORDS) chosen[me] = 0;
        __syncthreads();
        for (int i = 0; me == 0 && i < THREADS && kept_count < s.max_detections; i++) {
            uint32_t beaten = !alive[i];
            for (int word = 0; word <= i / 32 && !beaten; word++) beaten = rivals[word][i] & chosen[word];
            if (!beaten) chosen[i / 32] |= 1u << i % 32, kept[kept_count++] = turn[i];
        }
        __syncthreads();
    }
    if (me == 0) *row_of<int>(s.kept_counts, 1) = kept_count;
}
