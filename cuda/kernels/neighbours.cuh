// Reading QUAD neighbours from any row of a source. Loading and converting are apart, so that rows can load ahead.

enum Conversion { NONE, ROUNDED, FLOORED };

template <typename Sample, int Layout, Conversion How> struct Neighbours {
    static constexpr int LAYOUT = Layout;
    static constexpr int PER_WORD = Layout == SCATTERED ? 1 : 4 / sizeof(Sample), WORDS = QUAD / PER_WORD;
    struct Row {
        uint32_t words[CHANNELS][WORDS];
    };

    const Source in;
    uint64_t first[CHANNELS];
    uint32_t places[CHANNELS][QUAD]; // in a row, if they are scattered
    int u;                           // its place in a pair

    // Vectors lie wholly within a row. Scattered neighbours beyond its end repeat its last pixel.
    __device__ Neighbours(const Source &source, int x, int width) : in(source) {
        EACH_CHANNEL {
            const Component &at = in.components[c];
            EACH_LANE places[c][i] = min(x + i, width - 1) >> at.shift_x;
            first[c] = Layout == SCATTERED ? at.first : advanced(at.first, places[c][0], at.step);
        }
        u = first[1] > first[2];
        if (Layout == PAIRED) first[1] = min(first[1], first[2]);
    }

    __device__ Row load(uint32_t y) const {
        Row row = {};
        EACH(c, Layout == PAIRED ? 2 : CHANNELS) {
            const Component &at = in.components[c];
            const int shift = c == 0 ? 0 : in.components[1].shift_y; // as in every format
            const uint64_t start = advanced(first[c], y >> shift, at.stride);
            uint32_t *words = row.words[c];
            const int bytes = sizeof(Sample) * (Layout == PLANAR && c ? QUAD / 2 : QUAD);
            if constexpr (Layout == SCATTERED) {
                EACH_LANE words[i] = read<Sample>(advanced(start, places[c][i], at.step));
            } else if (bytes == 8) {
                const uint2 both = read<uint2>(start);
                words[0] = both.x, words[WORDS - 1] = both.y;
            } else {
                words[0] = bytes == 4 ? read<uint32_t>(start) : read<uint16_t>(start);
            }
        }
        return row;
    }

    __device__ uint32_t sample(const Row &row, int c, int i) const {
        if (Layout == PAIRED && c) {
            const int pair = i / 2 * 2;
            return lifted<Sample>(in.depth, row.words[1][pair / PER_WORD], pair % PER_WORD + (c == 1 ? u : !u));
        }
        const int place = Layout == PLANAR && c ? i / 2 : i;
        return lifted<Sample>(in.depth, row.words[c][place / PER_WORD], place % PER_WORD);
    }

    __device__ Levels pixel(const Row &row, int i) const {
        if constexpr (How == NONE) {
            Levels levels;
            EACH_CHANNEL {
                const uint32_t word = row.words[c][i];
                levels.channel[c] = sizeof(Sample) == 1 ? word : unpacked(in.depth, word, 0);
            }
            return levels;
        }
        return to_rgb(in.color, How == FLOORED, sample(row, 0, i), sample(row, 1, i), sample(row, 2, i));
    }
};
