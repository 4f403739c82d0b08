// Register-blocked products of a weight matrix and scratch rows: 1x1 and 3x3 convolutions.
#pragma once

#include "lsn_operands.h"

// The sums for a group of outputs and a group of pixels, which live in registers.
template <class Dot>
struct Sums {
    using Sum = typename Dot::Sum;
    Sum sums[GROUP_OUTPUTS][GROUP_VECTORS];

    INLINE Sums(const Matrix<Dot>& matrix, int first) {
        REPEAT(i, GROUP_OUTPUTS)
            REPEAT(j, GROUP_VECTORS) {
                if constexpr (Dot::EXACT)
                    sums[i][j] = splat(matrix.bias[first + i]);
                else
                    sums[i][j] = Sum{};
            }
    }

    INLINE void add(const typename Dot::Word* weights, const float* pixels) {
        Sum in[GROUP_VECTORS];
        REPEAT(j, GROUP_VECTORS) {
            in[j] = load<Sum>(pixels + j * LANES);
            // int16 needs a register for the product, so its last vector is read again for each output.
            if (!Dot::EXACT && j < 2) in[j] = in_register(in[j]);
        }
        REPEAT(i, GROUP_OUTPUTS)
            REPEAT(j, GROUP_VECTORS) sums[i][j] = Dot::add_product(sums[i][j], weights[i] - Sum{}, in[j]);
    }

    template <class Emit>
    INLINE void emit_each(const Emit& emit) {
        REPEAT(i, GROUP_OUTPUTS)
            REPEAT(j, GROUP_VECTORS) emit(i, j * LANES, sums[i][j]);
    }
};

// One group of outputs from `first`, for the group of pixels from `x`. Each vector goes to emit(offset, value),
// where the offset is into scratch rows that start with the group's first output.
template <class Dot, class Emit>
INLINE void multiply_group(const Matrix<Dot>& matrix, int first, Operand<Dot>& in, int x, const Emit& emit) {
    Sums<Dot> sums(matrix, first);
    const auto* weights = matrix.words.data() + first * matrix.depth;
    const float* pixels = in.words() + x;
    const float *pixel_scale = in.scale() + x, *scale = &matrix.scale[first], *bias = &matrix.bias[first];
    const float* end = pixels + matrix.depth * ROW_PIXELS;
    do {
        sums.add(weights, pixels);
        weights += GROUP_OUTPUTS;
    } while ((pixels += ROW_PIXELS) != end);
    sums.emit_each([&](int i, int lane, auto sum) __attribute__((always_inline)) {
        if constexpr (Dot::EXACT)
            emit(i * ROW_PIXELS + x + lane, sum);
        else
            emit(i * ROW_PIXELS + x + lane, to_float(sum) * load(pixel_scale + lane) * scale[i] + bias[i]);
    });
}

// out = after(offset, matrix · in), for all outputs. Inlined, it would have to share the registers.
template <class Dot, class After>
__attribute__((noinline)) void multiply(const Matrix<Dot>& matrix, Operand<Dot>& in, int count, float* out,
                                        After after) {
    for (int x = 0; x < count; x += GROUP_PIXELS)
        for (int first = 0; first < matrix.outputs; first += GROUP_OUTPUTS)
            multiply_group(matrix, first, in, x, [=](int offset, Vec v) {
                offset += first * ROW_PIXELS;
                store(out + offset, after(offset, v));
            });
}

template <class Dot>
void multiply(const Matrix<Dot>& matrix, Operand<Dot>& in, int count, float* out) {
    multiply(matrix, in, count, out, [](int, Vec v) { return v; });
}

template <class Dot>
void multiply_add(const Matrix<Dot>& matrix, Operand<Dot>& in, int count, float* out) {
    multiply(matrix, in, count, out, [=](int offset, Vec v) { return v + load(out + offset); });
}

// The 3x3 convolution centred on row y, for the group of pixels from `x`. Weights are by (row, channel, column).
inline void convolve(const Matrix<Float32>& matrix, Ring& ring, int64_t y, int x, float* out) {
    const float* rows[] = {ring[y - 1] + x, ring[y] + x, ring[y + 1] + x};
    const int channels = matrix.depth / 9;
    const float* weights = matrix.words.data();
    for (int first = 0; first < matrix.outputs; first += GROUP_OUTPUTS) {
        Sums<Float32> sums(matrix, first);
#pragma GCC unroll 1
        for (const float* pixels : rows) {
            const float* end = pixels + channels * ROW_PIXELS;
            do {
                REPEAT(column, 3) sums.add(weights + column * GROUP_OUTPUTS, pixels + column - 1);
                weights += 3 * GROUP_OUTPUTS;
            } while ((pixels += ROW_PIXELS) != end);
        }
        sums.emit_each([=](int i, int lane, Vec v) { store(out + (first + i) * ROW_PIXELS + x + lane, v); });
    }
}
