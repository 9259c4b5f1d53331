// The kernels for passes with many taps. A block walks down a strip of the source, converts each pixel once, and adds
// it to the few rows of the result that it belongs to, in registers. Complete rows go to shared memory, where the block
// then blends them across.

// A gap after every eight pixels spreads over the banks both the stores, which are four apart, and the loads.
__device__ constexpr unsigned spread(unsigned column) { return column + column / 8; }

using Line = float4[STRIP_WIDTH + STRIP_WIDTH / 8];

template <int Sums> struct Steps {
    Step parts[Sums / 2];
};

template <int Sums, typename Reader>
__device__ void blend_down(const Reader &reader, const Steps<Sums> *next, int rows, Line *lines) {
    // Scattered samples take many registers, and one row of them has as many loads under way as four of vectors.
    constexpr int AHEAD = Reader::LAYOUT == SCATTERED ? 1 : STRIP_AHEAD;
    const auto row_of = [](const Steps<Sums> *step) { return __ldg(&step->parts[0].row); };
    Steps<Sums> steps[AHEAD];
    typename Reader::Row loaded[AHEAD];
    EACH(n, AHEAD) {
        loaded[n] = reader.load(row_of(next + n));
        steps[n] = read_whole<Steps<Sums>>((uint64_t)next, STRIP_AHEAD + n);
    }
    Floats sums[Sums][QUAD] = {};
#pragma unroll 1
    for (next += STRIP_AHEAD + AHEAD;; next += AHEAD) {
        EACH(n, AHEAD) {
            const Step *step = steps[n].parts;
            EACH_LANE {
                const Levels pixel = reader.pixel(loaded[n], i);
                EACH(k, Sums) add_levels(sums[k][i], pixel, step[k / 2].weights[k % 2]);
            }
            loaded[n] = reader.load(AHEAD == STRIP_AHEAD ? step->row : row_of(next + n - STRIP_AHEAD));
            if (step->completes) {
                float4 *to = lines[step->completes - 1] + spread(QUAD * threadIdx.x);
                EACH_LANE to[i] = {sums[0][i].channel[0], sums[0][i].channel[1], sums[0][i].channel[2], 0};
                if (--rows == 0) return;
                // A mere copy would be made at every step. Adding 0 keeps it in this branch.
                EACH(k, Sums - 1) EACH_LANE EACH_CHANNEL sums[k][i].channel[c] = sums[k + 1][i].channel[c] + 0.f;
                EACH_LANE sums[Sums - 1][i] = {};
            }
            steps[n] = read_whole<Steps<Sums>>((uint64_t)next, n);
        }
    }
}

// The layout and the arithmetic are chosen once, outside the walk.
template <typename Sample, int Sums, Conversion How> __device__ void walk(const Pass &p, int x, int rows, Line *lines) {
    const Strips &s = p.strips;
    const auto *steps = (const Steps<Sums> *)s.steps + (size_t)blockIdx.y * s.step_count;
    const int width = s.source_width;
    if constexpr (How != NONE) {
        if (s.layout == PAIRED) return blend_down(Neighbours<Sample, PAIRED, How>(p.in, x, width), steps, rows, lines);
        if (s.layout == PLANAR) return blend_down(Neighbours<Sample, PLANAR, How>(p.in, x, width), steps, rows, lines);
    }
    blend_down(Neighbours<Sample, SCATTERED, How>(p.in, x, width), steps, rows, lines);
}

template <int Rows>
__device__ void blend_across(const Taps &taps, int column, int left, const Line *lines, Floats (&pixels)[Rows]) {
    const float *weight = (const float *)taps.weights + column * taps.count;
    const unsigned first = read<int32_t>(taps.first, column) - left;
#pragma unroll 3
    for (int i = 0; i < taps.count; i++) {
        const float across = __ldg(weight + i) * (1 << SUM_EXPONENT);
        EACH(n, Rows) {
            const float4 line = lines[n][spread(first + i)];
            const Floats sum = {{line.x, line.y, line.z}};
            EACH_CHANNEL pixels[n].channel[c] = fmaf(sum.channel[c], across, pixels[n].channel[c]);
        }
    }
}

template <typename Sample, int Sums, int Rows> __device__ void run_strip(const Pass &p, Line (&lines)[Rows]) {
    if ((int)blockIdx.x >= p.strips.count) return;
    const Frame frame = frame_of(p, p.transpose);
    const int2 span = read<int2>(p.strips.spans, blockIdx.x);
    const int top = blockIdx.y * Rows, rows = min(top + Rows, frame.top + frame.rows) - max(top, frame.top);
    if (const int x = span.x + QUAD * threadIdx.x; x < span.y && rows > 0) {
        if (!p.in.color.converts) walk<Sample, Sums, NONE>(p, x, rows, lines);
        else if (!p.in.color.floors) walk<Sample, Sums, ROUNDED>(p, x, rows, lines);
        else if constexpr (sizeof(Sample) == 1) walk<Sample, Sums, FLOORED>(p, x, rows, lines);
    }
    __syncthreads();
    const int left = blockIdx.x * p.strips.width, right = min(left + p.strips.width, frame.width);
#pragma unroll 1
    for (int x = left + threadIdx.x; x < right; x += STRIP_THREADS) {
        Floats pixels[Rows] = {};
        if (frame.has_column(x) && rows > 0) blend_across(Taps(p.columns), x - frame.left, span.x, lines, pixels);
        finish(p, frame, x, top, pixels);
    }
}
