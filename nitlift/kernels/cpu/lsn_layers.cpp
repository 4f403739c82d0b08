// The plain layers of models/architectures/lsn: the convolutions between blocks, and the perceptrons.
#include "lsn_products.h"

namespace {

// Runs a zero-padded 3x3 convolution, and hands each row of each tile to write(y, tile, rows).
template <class Write>
void convolution(const Features& in, const Weights& weights, Tile area, int threads, const Write& write) {
    const Matrix<Float32> matrix(weights);
    parallel_tiles(area, ROW_PIXELS - 2, threads, [&](Tile tile) {
        const Window window = Window::around(tile, 1);
        Ring ring(in.channels);
        Rows out(matrix.outputs);
        for (int64_t y = tile.top - 2; y < tile.bottom; ++y) {
            in.read(ring[y + 1], y + 1, window);
            if (y < tile.top) continue;
            for (int x = 0, c = 0; x < window.count; x += GROUP_PIXELS) {
                for (; c * window.count < in.channels * (x + GROUP_PIXELS); ++c) in.prefetch(c, y + 2, window);
                convolve(matrix, ring, y, x, out);
            }
            write(y, tile, out[0] + 1);
        }
    });
}

constexpr auto leaky = [](int, Vec v) { return vmax(v, 0.1f * v); };

}  // namespace

// A convolution, then pixel-unshuffle. `area` is of the convolution, and has even edges.
EXPORT void lsn_down(const Features* in, const Weights* weights, const Tile* area, const Features* out, int threads) {
    convolution(*in, *weights, *area, threads, [&](int64_t y, Tile tile, const float* row) {
        for (int c = 2 * (y % 2); c < out->channels; c += 4, row += ROW_PIXELS) {
            float* __restrict even = out->at(c, y / 2, tile.left / 2);
            float* __restrict odd = out->at(c + 1, y / 2, tile.left / 2);
            for (int x = 0; x < tile.width() / 2; ++x) even[x] = row[2 * x], odd[x] = row[2 * x + 1];
            for (int i = 0; i < 2; ++i) out->prefetch(c + i, y / 2 + 1, {tile.left / 2, tile.width() / 2});
        }
    });
}

// A convolution, then pixel-shuffle. `area` is of the convolution.
EXPORT void lsn_up(const Features* in, const Weights* weights, const Tile* area, const Features* out, int threads) {
    convolution(*in, *weights, *area, threads, [&](int64_t y, Tile tile, const float* row) {
        for (int i = 0; i < 2 * out->channels; ++i, row += 2 * ROW_PIXELS) {
            float* __restrict to = out->at(i / 2, 2 * y + i % 2, 2 * tile.left);
            for (int x = 0; x < tile.width(); ++x) to[2 * x] = row[x], to[2 * x + 1] = row[ROW_PIXELS + x];
        }
    });
}

// models/architectures/lsn/perceptron.py, with two layers or more.
EXPORT void lsn_perceptron(const float* planes, const Weights* layers, int64_t count, Arithmetic arithmetic, float* out,
                           int64_t pixels, int threads) {
    constexpr int STEP = 48, WIDEST = 64;  // keeps two layers' rows in the L1 cache
    with_arithmetic(arithmetic, [&](auto dot) {
        using Dot = decltype(dot);
        const Matrix<Float32> first(layers[0]), last(layers[count - 1]);
        const std::vector<Matrix<Dot>> hidden(layers + 1, layers + count - 1);
        const Features from{{1, pixels}, layers[0].inputs, const_cast<float*>(planes)}, to{{1, pixels}, 3, out};
        parallel_spans(pixels, 64 * STEP, threads, [&](int64_t begin, int64_t end) {
            Rows a(WIDEST), b(WIDEST);
            Operand<Float32> outer(0);
            Operand<Dot> inner(WIDEST / 2);
            for (int64_t x = begin; x < end; x += STEP) {
                float *in = a, *made = b;
                from.read(in, 0, {x, STEP});
                outer.set(in, first.depth, STEP);
                multiply(first, outer, STEP, made, leaky);
                for (int i = 0; i < count - 2; ++i) {
                    std::swap(in, made);
                    inner.set(in, layers[i + 1].inputs, STEP);
                    multiply(hidden[i], inner, STEP, made, leaky);
                }
                outer.set(made, last.depth, STEP);
                multiply(last, outer, STEP, in, leaky);
                to.write(in, 0, {0, 1, x, std::min(end, x + STEP)});
            }
        });
    });
}

// Writes the best arithmetic that this build and this CPU have. Those before it are there too.
EXPORT void lsn_best_arithmetic(Arithmetic* best, int) {
    *best = FLOAT32;
#ifdef __SSE2__
    *best = INT16;
#endif
#ifdef HAS_VNNI_CODE
    if (Int16Vnni::on_this_cpu()) *best = INT16_VNNI;
#endif
}
