#include "lut.h"

namespace {

// In each group of four lanes: two lanes of `a`, then two of `b`.
template <int A0, int A1, int B0, int B1>
INLINE Vec shuffle(Vec a, Vec b) {
#if defined(__AVX512F__)
    return _mm512_shuffle_ps(a, b, _MM_SHUFFLE(B1, B0, A1, A0));
#elif defined(__AVX2__)
    return _mm256_shuffle_ps(a, b, _MM_SHUFFLE(B1, B0, A1, A0));
#else
    return Vec{a[A0], a[A1], b[B0], b[B1]};
#endif
}

// The node of every fourth pixel, each in a group of four lanes. One load fetches a node, which beats three gathers.
INLINE Vec nodes(const float* table, const uint32_t* at) {
    auto node = [=](int group) { return load<Quad>(table + at[4 * group]); };
#if defined(__AVX512F__)
    Vec half = _mm512_insertf32x4(_mm512_zextps128_ps512(node(0)), node(1), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(half, node(2), 2), node(3), 3);
#elif defined(__AVX2__)
    return _mm256_insertf128_ps(_mm256_castps128_ps256(node(0)), node(1), 1);
#else
    return node(0);
#endif
}

struct Tetrahedra {
    uint32_t corners[3][LINE_PIXELS];  // the fourth is opposite the first
    float weights[4][LINE_PIXELS];

    template <int P>
    INLINE Vec mixed(const float* table, const float* opposite, int x) const {
        auto weight = [&](int corner) {
            const Vec all = load(weights[corner] + x);
            return shuffle<P, P, P, P>(all, all);
        };
        Vec sum = weight(3) * nodes(opposite, corners[0] + x + P);
        for (int corner = 0; corner < 3; ++corner) sum += weight(corner) * nodes(table, corners[corner] + x + P);
        return sum;
    }
};

}  // namespace

void Lut::interpolate(const float* from, int64_t from_stride, float* to, int64_t to_stride, int count) const {
    const int red = int(4 * size * size), green = int(4 * size), blue = 4, diagonal = red + green + blue;
    const float last_node = float(size - 1), last_cell = last_node - 1;
    const IntVec none{};
    alignas(64) Tetrahedra found;
    for (int x = 0; x < count; x += LANES) {
        const Pixels at = each([&](int c) { return clamp(load(from + c * from_stride + x), 0.f, 1.f) * last_node; });
        const Pixels cell = each([&](int c) { return to_float(truncate(vmin(at[c], last_cell))); });
        const Pixels f = each([&](int c) { return at[c] - cell[c]; });
        const IntVec first = 4 * truncate((cell[0] * float(size) + cell[1]) * float(size) + cell[2]);
        const Vec upper = vmax(f[0], f[1]), lower = vmin(f[0], f[1]);
        const Vec high = vmax(upper, f[2]), low = vmin(lower, f[2]), middle = vmax(lower, vmin(upper, f[2]));
        const IntVec is_red_upper = f[0] > f[1], upper_step = is_red_upper ? none + red : none + green;
        std::memcpy(found.corners[0] + x, &first, sizeof first);
        const IntVec second = first + (f[2] > upper ? none + blue : upper_step);
        const IntVec third = first + (f[2] < lower ? none + (red + green) : upper_step + blue);
        std::memcpy(found.corners[1] + x, &second, sizeof second);
        std::memcpy(found.corners[2] + x, &third, sizeof third);
        store(found.weights[0] + x, 1.f - high);
        store(found.weights[1] + x, high - middle);
        store(found.weights[2] + x, middle - low);
        store(found.weights[3] + x, low);
    }
    const float *first = table, *opposite = table + diagonal;
    asm("" : "+r"(opposite));  // or g++ adds the diagonal to each index in turn
    for (int x = 0; x < count; x += LANES) {
        if (from_stride != Line::STRIDE)  // a picture, whose next line can arrive meanwhile
            for (int c = 0; c < 3; ++c) __builtin_prefetch(from + c * from_stride + x + LINE_PIXELS);
        const Vec a = found.mixed<0>(first, opposite, x), b = found.mixed<1>(first, opposite, x);
        const Vec c = found.mixed<2>(first, opposite, x), d = found.mixed<3>(first, opposite, x);
        const Vec ab = shuffle<0, 1, 0, 1>(a, b), cd = shuffle<0, 1, 0, 1>(c, d);
        store(to + x, shuffle<0, 2, 0, 2>(ab, cd));
        store(to + to_stride + x, shuffle<1, 3, 1, 3>(ab, cd));
        store(to + 2 * to_stride + x, shuffle<0, 2, 0, 2>(shuffle<2, 3, 2, 3>(a, b), shuffle<2, 3, 2, 3>(c, d)));
    }
}

// `out` may be `signal`.
EXPORT void interpolate_lut(const float* signal, const Lut* lut, float* out, int64_t pixels, int threads) {
    parallel_spans(pixels, TASK_PIXELS, threads, [=](int64_t i, int64_t end) {
        for (; i + LINE_PIXELS <= end; i += LINE_PIXELS)
            lut->interpolate(signal + i, pixels, out + i, pixels, LINE_PIXELS);
        Line rest{};
        rest.read(signal + i, pixels, int(end - i));
        lut->interpolate(rest, rest, int(end - i));
        rest.write(out + i, pixels, int(end - i));
    });
}
