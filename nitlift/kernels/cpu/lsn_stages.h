// What a block and its attention sums share: the making of its input, and a 1x1 followed by a depthwise 3x3.
#pragma once

#include "lsn_products.h"

// A block's input is never stored whole. It is `lower` and `map`. With no `weights` the channels of `map` are
// appended; otherwise its 1x1 or 3x3 convolution is added.
struct BlockInput {
    Features lower, map;
    Weights weights;

    int channels() const { return weights.outputs ? weights.outputs : lower.channels + map.channels; }
    int halo() const { return weights.inputs > map.channels; }
};

// Makes a block's input for a tile, row after row. Its halo, at each end of the window, is not valid.
class InputRows {
  public:
    InputRows(const BlockInput& in, const Matrix<Float32>& matrix, Window window)
        : in_(in), matrix_(matrix), window_(window), map_(matrix.outputs ? in.map.channels : 0), operand_(0) {}

    void make(int64_t y, float* out) {
        if (in_.halo()) {
            for (next_ = std::max(next_, y - 1); next_ <= y + 1; ++next_) in_.map.read(map_[next_], next_, window_);
            for (int x = 0; x < window_.count; x += GROUP_PIXELS) convolve(matrix_, map_, y, x, out);
            return;
        }
        if (in_.lower.channels) in_.lower.read(out, y, window_);
        if (!matrix_.outputs) return in_.map.read(out + in_.lower.channels * ROW_PIXELS, y, window_);
        in_.map.read(map_[0], y, window_);
        operand_.set(map_[0], in_.map.channels, window_.count);
        multiply_add(matrix_, operand_, window_.count, out);
    }

    // One channel of what will be read after row y.
    INLINE void prefetch(int channel, int64_t y) const {
        in_.map.prefetch(channel, y + 2, window_);
        in_.lower.prefetch(channel, y + 1, window_);
    }

  private:
    const BlockInput& in_;
    const Matrix<Float32>& matrix_;
    const Window window_;
    Ring map_;
    Operand<Float32> operand_;
    int64_t next_ = -1;  // the first row that the ring does not have yet
};

struct SeparableWeights {
    Weights pointwise;
    const float* depthwise;  // (channels, 3, 3)
};

// A 1x1 convolution and then a depthwise 3x3, a group of channels at a time, so that the rows between the two stay
// in the L1 cache. All that is kept of earlier rows is their share of the next two outputs.
template <class Dot>
class Separable {
  public:
    Separable(const Matrix<Dot>& pointwise, const float* depthwise, Size map, Window window)
        : pointwise_(pointwise),
          depthwise_(depthwise),
          map_(map),
          window_(window),
          projected_(GROUP_OUTPUTS),
          begun_(2 * pointwise.outputs) {}

    // Takes row y, and writes row y - 1 of the group of channels from `first`.
    void advance(Operand<Dot>& in, int64_t y, int first, float* out) {
        float* projected = projected_;
        const int count = window_.count;
        if (map_.has_row(y))
            for (int x = 0; x < count; x += GROUP_PIXELS)
                multiply_group(pointwise_, first, in, x, [=](int offset, Vec v) { store(projected + offset, v); });
        map_.zero_outside(projected, GROUP_OUTPUTS, y, window_);
        for (int i = 0; i < GROUP_OUTPUTS; ++i) {
            Vec w[9];
            REPEAT(tap, 9) w[tap] = splat(depthwise_[9 * (first + i) + tap]);
            const float* row = projected + i * ROW_PIXELS;
            float *begun = begun_[2 * (first + i)], *to = out + i * ROW_PIXELS;
            for (int group = 0; group < count; group += GROUP_PIXELS)
                REPEAT(j, GROUP_VECTORS) {
                    const int x = group + j * LANES;
                    const Vec a = in_register(load(row + x - 1)), b = in_register(load(row + x)),
                              c = in_register(load(row + x + 1));
                    store(to + x, load(begun + 2 * x) + a * w[6] + b * w[7] + c * w[8]);
                    store(begun + 2 * x, load(begun + 2 * x + LANES) + a * w[3] + b * w[4] + c * w[5]);
                    store(begun + 2 * x + LANES, in_register(a * w[0]) + b * w[1] + c * w[2]);
                }
        }
    }

    void advance(Operand<Dot>& in, int64_t y, float* out) {
        for (int first = 0; first < pointwise_.outputs; first += GROUP_OUTPUTS)
            advance(in, y, first, out + first * ROW_PIXELS);
    }

  private:
    const Matrix<Dot>& pointwise_;
    const float* depthwise_;
    const Size map_;
    const Window window_;
    Rows projected_, begun_;
};
