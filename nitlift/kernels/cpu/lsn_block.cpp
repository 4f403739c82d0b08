// LSN's block (models/architectures/lsn/published_network.py), fused: a tile flows through it row by row, and nothing between its
// input and its output leaves the cache.
#include "lsn_stages.h"

// As models/architectures/lsn/cpu_branch.py makes them. In `expand`, each gate is followed by the channel that it
// scales.
struct BlockWeights {
    SeparableWeights value;
    Weights mix;
    SeparableWeights expand;
    Weights contract, shortcut;  // with no shortcut, the residual is added as it is
};

namespace {

constexpr int HALO = 2;

// GELU is max(x, 0) - t Φ(-t), with t = |x|, and a root of Φ(-t) is nearly a polynomial. These are fitted for the
// least maximum error of the GELU, up to t = 5.5: 6e-7 and 2e-4.
constexpr float SIXTEENTH_ROOT[] = {0.957605691f,    -0.0477798487f, -0.0177671498f,
                                    -0.00139625012f, 0.00069223873f, -4.55206317e-05f};
constexpr float EIGHTH_ROOT[] = {0.916212797f, -0.0866539083f, -0.0405599782f, 0.00534878114f};

template <bool EXACT>
INLINE void gate(const float* gates, const float* values, float* out) {
    Vec t[GROUP_VECTORS], p[GROUP_VECTORS];
    REPEAT(j, GROUP_VECTORS) t[j] = vmin(vabs(load(gates + j * LANES)), 5.5f);
    constexpr int DEGREE = EXACT ? 5 : 3;
    const float* root = EXACT ? SIXTEENTH_ROOT : EIGHTH_ROOT;
    REPEAT(j, GROUP_VECTORS) p[j] = splat(root[DEGREE]);
    REPEAT(i, DEGREE)
        REPEAT(j, GROUP_VECTORS) p[j] = p[j] * t[j] + root[DEGREE - 1 - i];
    REPEAT(i, EXACT ? 4 : 3)
        REPEAT(j, GROUP_VECTORS) p[j] *= p[j];
    REPEAT(j, GROUP_VECTORS) {
        const Vec gelu = vmax(load(gates + j * LANES), 0.f) - t[j] * p[j];
        store(out + j * LANES, gelu * load(values + j * LANES));
    }
}

template <class Dot>
class Block {
  public:
    Block(const BlockInput& in, const BlockWeights& w, const Features& out)
        : in_(in),
          w_(w),
          out_(out),
          entry_(in.weights),
          shortcut_(w.shortcut),
          value_(w.value.pointwise),
          mix_(w.mix),
          expand_(w.expand.pointwise),
          contract_(w.contract) {}

    // The widest tile. A 3x3 at the entry takes one more column on each side.
    int max_width() const { return (in_.channels() > 32 ? 96 : ROW_PIXELS) - 2 * halo(); }

    // Calls write(y, rows) with the output for each row of the tile.
    template <class Write>
    void run(Tile tile, const Write& write) const {
        const Window window = Window::around(tile, halo());
        const Size map = in_.map;
        const int channels = in_.channels(), count = window.count;
        InputRows input(in_, entry_, window);
        Separable<Dot> values(value_, w_.value.depthwise, map, window),
            hidden(expand_, w_.expand.depthwise, map, window);
        Ring stream(channels);
        Rows wide(2 * channels), pairs(GROUP_OUTPUTS), shortened(shortcut_.outputs);
        Operand<Dot> operand(channels);
        Operand<Float32> residual(0);
        for (int64_t y = tile.top - 2 * HALO; y < tile.bottom; ++y) {
            if (map.has_row(y + 2)) {
                input.make(y + 2, stream[y + 2]);
                operand.set_normalised(stream[y + 2], channels, count);
            }
            values.advance(operand, y + 2, wide);
            if (y + 2 < tile.top) continue;

            if (map.has_row(y + 1)) {
                operand.set(wide, channels, count);
                multiply_add(mix_, operand, count, stream[y + 1]);
                operand.set_normalised(stream[y + 1], channels, count);
            }
            for (int first = 0; first < 4 * channels; first += GROUP_OUTPUTS) {
                for (int c = first / 4; c < (first + GROUP_OUTPUTS) / 4; ++c) {
                    input.prefetch(c, y + 2);
                    out_.prefetch(c, y, window);
                }
                hidden.advance(operand, y + 1, first, pairs);
                for (int i = 0; i < GROUP_OUTPUTS && y >= tile.top; i += 2) {
                    const float *gates = pairs[i], *scaled = pairs[i + 1];
                    float* to = wide[(first + i) / 2];
                    for (int x = 0; x < count; x += GROUP_PIXELS) gate<Dot::EXACT>(gates + x, scaled + x, to + x);
                }
            }
            if (y < tile.top) continue;

            float* result = stream[y];
            if (shortcut_.outputs) {
                residual.set(result, channels, count);
                multiply(shortcut_, residual, count, result = shortened);
            }
            operand.set(wide, 2 * channels, count);
            multiply_add(contract_, operand, count, result);
            write(y, result + halo());
        }
    }

  private:
    int halo() const { return HALO + in_.halo(); }

    const BlockInput& in_;
    const BlockWeights& w_;
    const Features& out_;
    const Matrix<Float32> entry_, shortcut_;
    const Matrix<Dot> value_, mix_, expand_, contract_;
};

}  // namespace

EXPORT void lsn_block(const BlockInput* in, const BlockWeights* w, Arithmetic arithmetic, const Tile* area,
                      const Features* out, int threads) {
    with_arithmetic(arithmetic, [&](auto dot) {
        const Block<decltype(dot)> block(*in, *w, *out);
        parallel_tiles(*area, block.max_width(), threads, [&](Tile tile) {
            block.run(tile, [&](int64_t y, const float* rows) { out->write(rows, y, tile); });
        });
    });
}

// The last block and the output convolution. With only three outputs, that convolution is cheaper as a 1x1, folded
// into the block, to its 27 terms in the order (row, column, channel), and a sum of neighbours.
EXPORT void lsn_last_block(const BlockInput* in, const BlockWeights* w, Arithmetic arithmetic, const Tile* area,
                           const Features* out, int threads) {
    with_arithmetic(arithmetic, [&](auto dot) {
        const Block<decltype(dot)> block(*in, *w, *out);
        parallel_tiles(*area, block.max_width() - 2, threads, [&](Tile tile) {
            Ring sums(3);
            const int width = tile.width();
            block.run(tile.grown(1), [&](int64_t y, float* terms) {
                out->zero_outside(terms, 27, y, {tile.left - 1, width + 2});
                for (int row = 0; row < 3; ++row)
                    for (int c = 0; c < 3; ++c) {
                        const float* from = terms + (9 * row + c) * ROW_PIXELS;
                        float* to = sums[y + 1 - row] + c * ROW_PIXELS;
                        for (int x = 0; x < width; x += LANES)
                            store(to + x, (row ? load(to + x) : Vec{}) + load(from + x) +
                                              load(from + 3 * ROW_PIXELS + x + 1) +
                                              load(from + 6 * ROW_PIXELS + x + 2));
                    }
                if (y > tile.top) out->write(sums[y - 1], y - 1, tile);
            });
        });
    });
}
