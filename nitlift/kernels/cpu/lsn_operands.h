// The two sides of a product, weights and pixels, in the form that its arithmetic takes.
#pragma once

#include "lsn_arithmetic.h"

constexpr int GROUP_OUTPUTS = REGISTERS / 4;  // so three quarters of the registers hold sums

// Rows of `inputs` weights and then a bias. One that is absent has no outputs.
struct Weights {
    int64_t outputs, inputs;
    const float* data;
};

// Whole outputs: what a product writes to must have room for the padding.
constexpr int padded(int64_t outputs) { return divide_up(outputs, GROUP_OUTPUTS) * GROUP_OUTPUTS; }

// As int16, each pixel's channels and each output's weights are scaled to these lengths. No dot product can then
// overflow (Cauchy-Schwarz), and rounding leaves about 13 bits of a typical term.
constexpr float PIXEL_LENGTH = 32700, WEIGHT_LENGTH = 65000;

// Weights in the order that a product reads them.
template <class Dot>
struct Matrix {
    int outputs, depth;  // in words
    std::vector<typename Dot::Word> words;
    std::vector<float> bias, scale;

    explicit Matrix(const Weights& weights)
        : outputs(padded(weights.outputs)),
          depth(weights.inputs / (Dot::EXACT ? 1 : 2)),
          words(outputs * depth),
          bias(outputs),
          scale(outputs) {
        for (int o = 0; o < weights.outputs; ++o) {
            const float* row = weights.data + o * (weights.inputs + 1);
            auto* to = &words[(o - o % GROUP_OUTPUTS) * depth + o % GROUP_OUTPUTS];
            bias[o] = row[weights.inputs];
            if constexpr (Dot::EXACT) {
                for (int k = 0; k < depth; ++k) to[k * GROUP_OUTPUTS] = row[k];
            } else {
                double squares = 0, largest = 1e-20;
                for (int k = 0; k < weights.inputs; ++k) {
                    squares += double(row[k]) * row[k];
                    largest = std::max<double>(largest, std::abs(row[k]));
                }
                scale[o] = std::max(std::sqrt(squares) / WEIGHT_LENGTH, largest / PIXEL_LENGTH);
                auto half = [&](int k) { return uint32_t(uint16_t(std::lrint(row[k] / scale[o]))); };
                for (int k = 0; k < depth; ++k) to[k * GROUP_OUTPUTS] = half(2 * k) | half(2 * k + 1) << 16;
            }
        }
    }
};

// What a matrix multiplies: one scratch row of each input channel.
template <class Dot>
class Operand {
  public:
    explicit Operand(int max_channels) : own_(max_channels), scale_(1) {}

    // `rows` must outlive the products.
    void set(const float* rows, int channels, int count) {
        if constexpr (Dot::EXACT)
            words_ = rows;
        else
            rescale<false>(rows, channels, count);
    }

    // A layer norm without its weight and bias, which belong in the matrix.
    void set_normalised(const float* rows, int channels, int count) { rescale<true>(rows, channels, count); }

    const float* words() const { return words_; }
    const float* scale() { return scale_; }

  private:
    template <bool NORMALISE>
    void rescale(const float* rows, int channels, int count) {
        float* own = own_;
        words_ = own;
        for (int x = 0; x < count; x += GROUP_PIXELS) {
            Vec mean[GROUP_VECTORS] = {}, squares[GROUP_VECTORS] = {}, gain[GROUP_VECTORS];
            auto centred = [&](int c, int j) {
                const Vec v = load(rows + c * ROW_PIXELS + x + j * LANES);
                return NORMALISE ? v - mean[j] : v;
            };
            if constexpr (NORMALISE) {
                for (int c = 0; c < channels; c += 2)
                    REPEAT(j, GROUP_VECTORS) {
                        const float* from = rows + c * ROW_PIXELS + x + j * LANES;
                        mean[j] += load(from) + load(from + ROW_PIXELS);
                    }
                REPEAT(j, GROUP_VECTORS) mean[j] /= float(channels);
            }
            Vec odd_squares[GROUP_VECTORS] = {};
            for (int c = 0; c < channels; c += 2)
                REPEAT(j, GROUP_VECTORS) {
                    squares[j] += centred(c, j) * centred(c, j);
                    odd_squares[j] += centred(c + 1, j) * centred(c + 1, j);
                }
            REPEAT(j, GROUP_VECTORS) {
                squares[j] += odd_squares[j];
                gain[j] = NORMALISE ? 1.f / vsqrt(squares[j] * (1.f / channels) + 1e-5f) : splat(1);
                if constexpr (!Dot::EXACT) {
                    const Vec step = vsqrt(squares[j] + 1e-30f) * (1 / PIXEL_LENGTH);
                    store(scale_[0] + x + j * LANES, step * gain[j]);
                    gain[j] = 1.f / step;
                }
            }
            for (int c = 0; c < channels; c += 2)
                REPEAT(j, GROUP_VECTORS) {
                    float* to = own + x + j * LANES;
                    if constexpr (Dot::EXACT) {
                        store(to + c * ROW_PIXELS, centred(c, j) * gain[j]);
                        store(to + (c + 1) * ROW_PIXELS, centred(c + 1, j) * gain[j]);
                    } else {
                        typedef uint32_t Bits __attribute__((vector_size(sizeof(Vec))));
                        // Adding 1.5 x 2^23 leaves the nearest integer in the low bits.
                        auto rounded = [&](int k) { return (Bits)(centred(k, j) * gain[j] + 0x1.8p23f); };
                        store(to + c / 2 * ROW_PIXELS, (rounded(c) & 0xffff) | rounded(c + 1) << 16);
                    }
                }
        }
    }

    Rows own_, scale_;
    const float* words_ = nullptr;
};
