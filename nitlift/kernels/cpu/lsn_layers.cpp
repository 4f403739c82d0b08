// LSN's plain layers (models/lsn/network.py): the convolutions between blocks, and the mid branch.
#include "feature_maps.h"

namespace {

// Runs a zero-padded convolution, and hands each row of each tile to write(y, left, count, row).
template <int IN, int OUT, int SIDE, class Write>
void convolution(const Features& in, const float* weights, int threads, const Write& write) {
    constexpr int HALO = SIDE / 2;
    parallel_tiles(in.whole(), threads, [&](Rect tile) {
        Ring<IN> ring;
        Row<OUT> row;
        float* out = row;
        for (int64_t y = tile.top - 2 * HALO; y < tile.bottom; ++y) {
            in.read_row<IN>(ring[y + HALO], y + HALO, tile.left - HALO, tile.width() + 2 * HALO);
            if (y < tile.top) continue;
            const float* rows[] = {ring[y - HALO], ring[y], ring[y + HALO]};
            convolve<IN, OUT, SIDE>(rows, weights, tile.width(),
                                    [=](int x, int c, Vec v) { store(out + x * OUT + c, v); });
            write(y, tile.left, tile.width(), out);
        }
    });
}

template <int IN, int OUT, int SIDE>
void plain(const Features& in, const float* weights, float* out, int threads) {
    convolution<IN, OUT, SIDE>(in, weights, threads, [&](int64_t y, int64_t left, int count, const float* row) {
        std::memcpy(out + (y * in.width + left) * OUT, row, 4 * OUT * count);
    });
}

// To C / 2 channels, of which the weights hold 16, then pixel-unshuffle.
template <int C>
void down(const Features& in, const float* weights, float* out, int threads) {
    convolution<C, 16, 3>(in, weights, threads, [&](int64_t y, int64_t left, int count, const float* row) {
        for (int64_t x = left; x < left + count; ++x, row += 16) {
            float* to = out + (y / 2 * (in.width / 2) + x / 2) * 2 * C + y % 2 * 2 + x % 2;
            for (int c = 0; c < C / 2; ++c) to[4 * c] = row[c];
        }
    });
}

// To 2 C channels, ordered (row, column, channel) in the weights, then pixel-shuffle.
template <int C>
void up(const Features& in, const float* weights, float* out, int threads) {
    convolution<C, 2 * C, 3>(in, weights, threads, [&](int64_t y, int64_t left, int count, const float* row) {
        for (int half = 0; half < 2; ++half)
            for (int x = 0; x < count; ++x)
                std::memcpy(out + ((2 * y + half) * in.width + left + x) * C, row + (2 * x + half) * C, 4 * C);
    });
}

// One modulated layer. Its bias follows its weights; returns where the next layer's start.
template <int IN, int OUT>
const float* leaky_layer(const float* in, const float* weights, int count, float* out) {
    const float* bias = weights + IN * OUT;
    convolve<IN, OUT, 1>(&in, weights, count, [=](int x, int c, Vec v) {
        v += load(bias + c);
        store(out + x * OUT + c, vmax(v, 0.1f * v));
    });
    return bias + OUT;
}

}  // namespace

EXPORT void lsn_embed(const Features* in, int64_t channels, const float* weights, float* out, int threads) {
    (channels == 3 ? plain<3, 16, 3> : plain<5, 16, 3>)(*in, weights, out, threads);
}

EXPORT void lsn_reduce(const Features* in, const float* weights, float* out, int threads) {
    plain<64, 32, 1>(*in, weights, out, threads);
}

EXPORT void lsn_down(const Features* in, int64_t channels, const float* weights, float* out, int threads) {
    (channels == 16 ? down<16> : down<32>)(*in, weights, out, threads);
}

EXPORT void lsn_up(const Features* in, int64_t channels, const float* weights, float* out, int threads) {
    (channels == 32 ? up<32> : up<64>)(*in, weights, out, threads);
}

// Three planes to three planes. The last layer's weights are padded to 16 channels.
EXPORT void lsn_mid(const float* codes, const float* weights, float* out, int64_t pixels, int threads) {
    constexpr int STEP = 4 * GROUP_PIXELS;  // keeps a layer's rows and weights in the L1 cache
    parallel_spans(pixels, 256 * STEP, threads, [=](int64_t begin, int64_t end) {
        Row<64> a, b;
        for (int64_t first = begin; first < end; first += STEP) {
            const int count = int(std::min<int64_t>(STEP, end - first));
            std::fill_n(&a[0], 3 * STEP, 0.f);
            for (int c = 0; c < 3; ++c)
                for (int x = 0; x < count; ++x) a[3 * x + c] = codes[c * pixels + first + x];
            const float* next = leaky_layer<3, 32>(a, weights, count, b);
            next = leaky_layer<32, 64>(b, next, count, a);
            next = leaky_layer<64, 64>(a, next, count, b);
            next = leaky_layer<64, 32>(b, next, count, a);
            leaky_layer<32, 16>(a, next, count, b);
            for (int c = 0; c < 3; ++c)
                for (int x = 0; x < count; ++x) out[c * pixels + first + x] = b[16 * x + c];
        }
    });
}
