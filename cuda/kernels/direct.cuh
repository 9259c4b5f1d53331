// The kernels that can run any pass. Each pixel reads its own taps, which suits warps and passes with few taps.

template <int Type, typename Real, bool Warped>
__device__ void sample_column(const Pass &p, const Frame &frame, int x, int y, Pixel<Real> (&pixels)[DIRECT_ROWS]) {
    const Sampler<Type, Real, Warped> sampler(p);
    const bool transposed = p.transpose;
    const auto place = [&](int n) { // in the taps. Padding takes the nearest content's.
        const int across = x - frame.left, down = min(max(y + n - frame.top, 0), frame.rows - 1);
        return transposed ? int2{down, across} : int2{across, down};
    };
    if (Type != ANY && !Warped && sampler.columns.count == 1 && sampler.rows.count == 1) {
        int2 places[DIRECT_ROWS];
        EACH(n, DIRECT_ROWS) {
            places[n].x = read<int32_t>(sampler.columns.first, place(n).x);
            places[n].y = read<int32_t>(sampler.rows.first, place(n).y);
        }
        return sampler.read_pixels(places, pixels);
    }
#pragma unroll 1
    for (int turn = 0; turn < DIRECT_ROWS; turn++) {
        EACH(n, DIRECT_ROWS - 1) pixels[n] = pixels[n + 1]; // registers have no index
        pixels[DIRECT_ROWS - 1] = sampler.filtered(place(turn).x, place(turn).y);
    }
}

// The kernels for frames leave out what they do not need, and so take fewer registers.
enum Warping { NEVER, ALWAYS, SOMETIMES };

// A warp of threads covers 32 neighbours in a row, so its stores coalesce.
template <int Type, typename Real, Warping Warps> __device__ void run(const Pass &p) {
    const int x = blockIdx.x * BLOCK_WIDTH + threadIdx.x, y = (blockIdx.y * BLOCK_HEIGHT + threadIdx.y) * DIRECT_ROWS;
    const Frame frame = frame_of(p, false);
    if (x >= frame.width || y >= frame.height) return;
    Pixel<Real> pixels[DIRECT_ROWS] = {};
    if (frame.has_column(x) && max(y, frame.top) < min(y + DIRECT_ROWS, frame.top + frame.rows)) {
        if (Warps == SOMETIMES ? p.warp.used : Warps == ALWAYS) sample_column<Type, Real, true>(p, frame, x, y, pixels);
        else sample_column<Type, Real, false>(p, frame, x, y, pixels);
    }
    finish(p, frame, x, y, pixels);
}

// A pass that takes a mean has no warp.
__device__ void measure(Pass &p) {
    const Sampler<ANY, float, false> sampler(p);
    const Op op = ((const Op *)p.ops)[p.measured];
    const int width = p.width, count = width * p.height;
    const bool transposed = p.transpose;
    double sum = 0;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
        const int x = i % width, y = i / width;
        Floats pixel[] = {sampler.filtered(transposed ? y : x, transposed ? x : y)};
        round_blends(p, pixel);
        apply_ops(p, pixel, p.measured);
        sum += gray_of(op, pixel[0]);
    }
    if (sum != 0) atomicAdd((unsigned long long *)&p.gray_sum, (unsigned long long)llrint(sum * GRAY_UNIT));
}
