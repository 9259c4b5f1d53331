// The usual pass: a YUV or grey frame, at most two taps each way, no arithmetic but a scale and an offset, and nothing
// to clamp. It gives the bytes that the direct kernels would. All of a thread's loads for a row are under way together,
// and it stores whole vectors.

template <typename T> struct alignas(QUAD * sizeof(T)) Vector {
    T lane[QUAD];
};

template <typename T> __device__ void write_vector(uint64_t address, int index, const Vector<T> &vector) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint4, std::conditional_t<sizeof(T) == 2, uint2, unsigned>>;
    Bits bits;
    memcpy(&bits, &vector, sizeof bits);
    __stcs((Bits *)address + index, bits); // the pass does not read it again
}

// With Paired, the chroma samples of a pixel are neighbours, and one load takes both.
template <typename Sample, int Taps, bool Paired, bool Floors> struct QuadSampler {
    using Pair = std::conditional_t<sizeof(Sample) == 1, uint16_t, uint32_t>;
    const Quad &p;

    __device__ Levels source(const RowTaps &rows, int tap, uint32_t x) const {
        const auto address = [&](uint64_t plane, int c) {
            const uint64_t row = advanced(plane, c ? rows.chroma[tap] : rows.luma[tap], p.strides[c]);
            return c ? advanced(row, x >> p.chroma_shift, p.chroma_step) : advanced(row, x, p.luma_step);
        };
        const auto sample = [&](int c) { return lifted<Sample>(p.depth, read<Sample>(address(p.in[c], c)), 0); };
        if constexpr (Paired) {
            const uint32_t pair = read<Pair>(address(p.in[1], 1));
            return to_rgb(p.color, Floors, sample(0), lifted<Sample>(p.depth, pair, p.v_first),
                          lifted<Sample>(p.depth, pair, p.v_first ^ 1));
        }
        return to_rgb(p.color, Floors, sample(0), sample(1), sample(2));
    }

    __device__ Floats column(const RowTaps &rows, uint32_t x) const {
        Floats sum = {};
        EACH(tap, Taps) add_levels(sum, source(rows, tap, x), rows.weights[tap]);
        return sum;
    }

    // Padding is read like any pixel and given no weight. A choice would put a branch around each pixel's loads.
    __device__ void content(const RowTaps &rows, const Vector<int32_t> &first, const Vector<float> &left,
                            const Vector<float> &right, Floats (&pixels)[QUAD]) const {
        EACH_LANE {
            const uint32_t x = max(first.lane[i], 0);
            if constexpr (Taps == 1) {
                const Levels levels = source(rows, 0, x);
                EACH_CHANNEL pixels[i].channel[c] = levels.channel[c] * left.lane[i];
            } else {
                const Floats near = column(rows, x), far = column(rows, x + p.second_column);
                EACH_CHANNEL pixels[i].channel[c] = fmaf(far.channel[c], right.lane[i], near.channel[c] * left.lane[i]);
            }
        }
        if (Taps > 1 && p.rounds) EACH_LANE EACH_CHANNEL pixels[i].channel[c] = nearest(pixels[i].channel[c]);
        if ((first.lane[0] | first.lane[1] | first.lane[2] | first.lane[3]) < 0)
            EACH_LANE EACH_CHANNEL pixels[i].channel[c] += first.lane[i] < 0 ? p.fill : 0;
    }
};

template <typename T, typename Cast>
__device__ void store_quad(const Quad &p, int quad, const Floats (&pixels)[QUAD], Cast cast) {
    Vector<T> vectors[CHANNELS];
    if (p.out_planar) {
        EACH_CHANNEL EACH_LANE vectors[c].lane[i] = cast(pixels[i].channel[c]);
        EACH_CHANNEL write_vector(p.out, quad + c * (p.out_width / QUAD * p.out_height), vectors[c]);
    } else {
        EACH_CHANNEL EACH_LANE vectors[(CHANNELS * i + c) / QUAD].lane[(CHANNELS * i + c) % QUAD] = cast(pixels[i].channel[c]);
        EACH_CHANNEL write_vector(p.out, CHANNELS * quad + c, vectors[c]);
    }
}

__device__ void finish_quad(const Quad &p, int quad, Floats (&pixels)[QUAD]) {
    EACH_CHANNEL EACH_LANE pixels[i].channel[c] = fmaf(pixels[i].channel[c], p.scale[c], p.offset[c]);
    switch (p.out_type) {
    case U8: return store_quad<uint8_t>(p, quad, pixels, [](float value) { return (uint8_t)(int32_t)value; });
    case F16: return store_quad<uint16_t>(p, quad, pixels, [](float value) { return __half_raw(__float2half_rn(value)).x; });
    case BF16: return store_quad<uint16_t>(p, quad, pixels, [](float value) { return to_bfloat16(value); });
    default: return store_quad<float>(p, quad, pixels, [](float value) { return value; });
    }
}

template <typename Sample, int Taps, bool Paired, bool Floors> __device__ void make_quads(const Quad &p) {
    const int column = blockIdx.x * QUAD_BLOCK_WIDTH + threadIdx.x, across = p.out_width / QUAD;
    if (column >= across) return;
    const Vector<int32_t> first = read_whole<Vector<int32_t>>(p.first_columns, column);
    Vector<float> left = {}, right = {};
    if (Taps > 1) {
        left = read_whole<Vector<float>>(p.column_weights[0], column);
        right = read_whole<Vector<float>>(p.column_weights[1], column);
    } else {
        EACH_LANE left.lane[i] = first.lane[i] >= 0;
    }
    const QuadSampler<Sample, Taps, Paired, Floors> sampler = {p};
#pragma unroll 1
    for (int turn = 0; turn < QUAD_ROWS; turn++) {
        const int y = (blockIdx.y * QUAD_ROWS + turn) * QUAD_BLOCK_HEIGHT + threadIdx.y;
        if (y >= p.out_height) return;
        Floats pixels[QUAD];
        if (y >= p.top && y < p.top + p.height) {
            sampler.content(read_whole<RowTaps>(p.rows, y - p.top), first, left, right, pixels);
        } else {
            EACH_LANE pixels[i] = {{p.fill, p.fill, p.fill}};
        }
        finish_quad(p, y * across + column, pixels);
    }
}

// The arithmetic is chosen once, so that no branch lies between a thread's loads.
template <typename Sample, int Taps, bool Paired> __device__ void run_quad(const Quad &p) {
    if (sizeof(Sample) == 1 && p.color.floors) make_quads<Sample, Taps, Paired, true>(p);
    else make_quads<Sample, Taps, Paired, false>(p);
}
