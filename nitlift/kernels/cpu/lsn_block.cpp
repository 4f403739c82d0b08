// LSN's block (models/lsn/network.py), fused: a tile flows through it row by row, and nothing between its
// input and its output leaves the cache.
#include "feature_maps.h"

// A norm is its weight, then its bias. 1x1 weights are (in, out) and depthwise ones (3, 3, channels).
struct BlockWeights {
    const float *norm1, *value, *value_depthwise,
        *mix;  // `mix` is the attention matrix folded into project_out
    const float *norm2, *expand, *expand_depthwise, *contract;
    const float *query_key, *query_key_depthwise;
};

namespace {

template <int C>
void normalise(const float* in, const float* norm, int count, float* out) {
    alignas(sizeof(Vec)) float mean[ROW_PIXELS + LANES], scale[ROW_PIXELS + LANES] = {};
    for (int x = 0; x < count; ++x) {
        Vec sum = load(in + x * C);
        for (int c = LANES; c < C; c += LANES) sum += load(in + x * C + c);
        mean[x] = sum_lanes(sum) * (1.f / C);
    }
    for (int x = 0; x < count; ++x) {
        Vec sum{};
        for (int c = 0; c < C; c += LANES) {
            Vec centred = load(in + x * C + c) - mean[x];
            sum += centred * centred;
        }
        scale[x] = sum_lanes(sum);
    }
    for (int x = 0; x < count; x += LANES) store(scale + x, 1.f / vsqrt(load(scale + x) * (1.f / C) + 1e-5f));
    for (int c = 0; c < C; c += LANES) {
        const Vec weight = load(norm + c), bias = load(norm + C + c);
        for (int x = 0; x < count; ++x)
            store(out + x * C + c, (load(in + x * C + c) - mean[x]) * scale[x] * weight + bias);
    }
}

// The depthwise 3x3 convolution centred on row y, for one vector of channels; each pixel goes to emit(x,
// value).
template <int C, class Emit>
INLINE void depthwise(Ring<C>& ring, int64_t y, const float* weights, int channel, int count, const Emit& emit) {
    const float *above = ring[y - 1] + channel, *row = ring[y] + channel, *below = ring[y + 1] + channel;
    Vec w[9];
    for (int i = 0; i < 9; ++i) w[i] = load(weights + i * C + channel);
    // Each column is loaded once, and adds to three outputs.
    Vec started{}, continued{};
    for (int x = 0; x < count + 2; ++x) {
        const Vec a = load(above + x * C), b = load(row + x * C), c = load(below + x * C);
        if (x >= 2) emit(x - 2, continued + a * w[2] + b * w[5] + c * w[8]);
        continued = started + a * w[1] + b * w[4] + c * w[7];
        started = a * w[0] + b * w[3] + c * w[6];
    }
}

template <int C>
void depthwise_row(Ring<C>& ring, int64_t y, const float* weights, int count, float* out) {
    for (int c = 0; c < C; c += LANES)
        depthwise(ring, y, weights, c, count, [=](int x, Vec v) { store(out + x * C + c, v); });
}

// The exact GELU, with erfc from Abramowitz and Stegun 7.1.28 (error under 3e-7).
INLINE Vec gelu(Vec x) {
    const Vec size = vabs(x), z = vmin(size * 0.70710678f, 6.f);
    Vec p =
        1.f +
        z * (0.0705230784f +
             z * (0.0422820123f + z * (0.0092705272f + z * (0.0001520143f + z * (0.0002765672f + z * 0.0000430638f)))));
    for (int i = 0; i < 4; ++i) p *= p;
    return 0.5f * (x + size - size / p);
}

// Calls write(y, row) with the block's output for each row of the tile.
template <int C, class Write>
void run_block(const Features& in, const BlockWeights& w, Rect tile, const Write& write) {
    const int count = tile.width();
    Ring<C> input, values, attended;
    Ring<4 * C> expanded;
    Row<C> scratch;
    Row<2 * C> gated_row;
    float* gated = gated_row;
    for (int64_t y = tile.top - 4; y < tile.bottom; ++y) {
        if (in.has_row(y + 2)) {
            in.read_row<C>(input[y + 2], y + 2, tile.left - 2, count + 4);
            normalise<C>(input[y + 2], w.norm1, count + 4, scratch);
            project<C, C>(scratch, w.value, count + 4, values[y + 2]);
        }
        in.zero_outside<C>(values[y + 2], y + 2, tile.left - 2, count + 4);
        if (y + 2 < tile.top) continue;

        if (in.has_row(y + 1)) {
            depthwise_row(values, y + 1, w.value_depthwise, count + 2, scratch);
            project<C, C>(scratch, w.mix, count + 2, attended[y + 1], input[y + 1] + C);
            normalise<C>(attended[y + 1], w.norm2, count + 2, scratch);
            project<C, 4 * C>(scratch, w.expand, count + 2, expanded[y + 1]);
        }
        in.zero_outside<4 * C>(expanded[y + 1], y + 1, tile.left - 1, count + 2);
        if (y < tile.top) continue;

        for (int c = 0; c < 2 * C; c += LANES) {
            float* to = gated + c;
            depthwise(expanded, y, w.expand_depthwise, c, count, [=](int x, Vec v) { store(to + x * 2 * C, v); });
            for (int x = 0; x < count; ++x) store(to + x * 2 * C, gelu(load(to + x * 2 * C)));
            depthwise(expanded, y, w.expand_depthwise, 2 * C + c, count,
                      [=](int x, Vec v) { store(to + x * 2 * C, v * load(to + x * 2 * C)); });
        }
        project<2 * C, C>(gated, w.contract, count, scratch, attended[y] + C);
        write(y, static_cast<float*>(scratch));
    }
}

template <int C>
void block(const Features& in, const BlockWeights& w, float* out, int threads) {
    parallel_tiles(in.whole(), threads, [&](Rect tile) {
        run_block<C>(in, w, tile, [&](int64_t y, const float* row) {
            std::memcpy(out + (y * in.width + tile.left) * C, row, 4 * C * tile.width());
        });
    });
}

// Adds one row's q kᵀ, by head, then its q² and k², to `totals`.
template <int C, int HEAD>
void add_row_sums(const float* query_key, int count, double* totals) {
    constexpr int VECTORS = std::min(HEAD / LANES, 2), ROWS = REGISTERS / 4;
    auto add = [](double* to, Vec v) {
        for (int lane = 0; lane < LANES; ++lane) to[lane] += v[lane];
    };
    for (int q = 0; q < C; q += ROWS)
        for (int k = 0; k < HEAD; k += VECTORS * LANES) {
            Vec sums[ROWS][VECTORS] = {};
            accumulate<1, 2 * C, 2 * C>(sums, query_key + q, query_key + C + q / HEAD * HEAD + k, count);
            for (int i = 0; i < ROWS; ++i)
                for (int j = 0; j < VECTORS; ++j) add(totals + (q + i) * HEAD + k + j * LANES, sums[i][j]);
        }
    Vec squares[2 * C / LANES] = {};
    for (int x = 0; x < count; ++x)
        for (int j = 0; j < 2 * C / LANES; ++j)
            squares[j] += load(query_key + x * 2 * C + j * LANES) * load(query_key + x * 2 * C + j * LANES);
    for (int j = 0; j < 2 * C / LANES; ++j) add(totals + C * HEAD + j * LANES, squares[j]);
}

template <int C, int HEAD>
void attention_sums(const Features& in, const BlockWeights& w, Rect area, double* totals, int threads) {
    constexpr int SIZE = C * HEAD + 2 * C;
    const auto tiles = tiles_of(area);
    std::vector<double> by_tile(tiles.size() * SIZE);
    parallel_for(tiles.size(), threads, [&](int64_t index) {
        const Rect tile = tiles[index];
        const int count = tile.width();
        Row<C> input, normed;
        Ring<2 * C> projected;
        Row<2 * C> query_key;
        for (int64_t y = tile.top - 2; y < tile.bottom; ++y) {
            in.read_row<C>(input, y + 1, tile.left - 1, count + 2);
            normalise<C>(input, w.norm1, count + 2, normed);
            project<C, 2 * C>(normed, w.query_key, count + 2, projected[y + 1]);
            in.zero_outside<2 * C>(projected[y + 1], y + 1, tile.left - 1, count + 2);
            if (y < tile.top) continue;
            depthwise_row(projected, y, w.query_key_depthwise, count, query_key);
            add_row_sums<C, HEAD>(query_key, count, &by_tile[index * SIZE]);
        }
    });
    for (size_t i = 0; i < by_tile.size(); ++i) totals[i % SIZE] += by_tile[i];
}

}  // namespace

EXPORT void lsn_block(const Features* in, int64_t channels, const BlockWeights* w, float* out, int threads) {
    (channels == 16 ? block<16> : channels == 32 ? block<32> : block<64>)(*in, *w, out, threads);
}

// The last block and the output convolution, added to three planes. With only three outputs, that convolution
// is cheaper as a 1x1 to its 27 (tap, channel) terms, padded to 32, and a sum of neighbours.
EXPORT void lsn_last_block(const Features* in, const BlockWeights* w, const float* output_weights, float* out,
                           int threads) {
    parallel_tiles(in->whole(), threads, [&](Rect tile) {
        Ring<32> terms;
        const int count = tile.width();
        run_block<32>(*in, *w, {tile.top - 1, tile.left - 1, tile.bottom + 1, tile.right + 1},
                      [&](int64_t y, const float* row) {
                          project<32, 32>(row, output_weights, count + 2, terms[y]);
                          in->zero_outside<32>(terms[y], y, tile.left - 1, count + 2);
                          if (y <= tile.top) return;
                          const float* rows[] = {terms[y - 2], terms[y - 1], terms[y]};
                          for (int x = 0; x < count; ++x) {
                              Quad sum{};
                              for (int tap = 0; tap < 9; ++tap)
                                  sum += load<Quad>(rows[tap / 3] + (x + tap % 3) * 32 + 3 * tap);
                              for (int c = 0; c < 3; ++c)
                                  out[(c * in->height + y - 1) * in->width + tile.left + x] += sum[c];
                          }
                      });
    });
}

// Adds the sums over `area` that the block's attention matrix is made from.
EXPORT void lsn_attention_sums(const Features* in, int64_t channels, int64_t heads, const BlockWeights* w,
                               const Rect* area, double* totals, int threads) {
    auto sums = channels == 16   ? attention_sums<16, 16>
                : channels == 64 ? attention_sums<64, 16>
                : heads == 2     ? attention_sums<32, 16>
                                 : attention_sums<32, 32>;
    sums(*in, *w, *area, totals, threads);
}
