#include "pixels.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace {

constexpr int64_t kPixelsPerThread = 1 << 18;
constexpr int64_t kMaxThreads = 8;  // memory is the limit from here

constexpr int64_t kBlockPixels = 512;
constexpr int64_t kCachedPixels = 1 << 19;  // a larger picture leaves the cache before it is read again

// A copy that goes past the cache, so that the memory which it replaces is not read first.
void stream(void* to, const void* from, size_t bytes) {
#ifdef __SSE2__
    if ((reinterpret_cast<uintptr_t>(to) | bytes) % sizeof(__m128i) == 0) {
        for (size_t i = 0; i < bytes / sizeof(__m128i); ++i)
            _mm_stream_si128(static_cast<__m128i*>(to) + i, _mm_loadu_si128(static_cast<const __m128i*>(from) + i));
        return;
    }
#endif
    std::memcpy(to, from, bytes);
}

struct Half {
    uint16_t bits;
};

template <class To, class From>
To same_bits(From value) {
    To out;
    std::memcpy(&out, &value, sizeof out);
    return out;
}

float load(float value) { return value; }
float load(uint8_t code) { return code / 255.f; }
float load(uint16_t code) { return code / 65535.f; }
float load(Half half) {
    const uint32_t rest = half.bits & 0x7fff;
    float size = same_bits<float>((rest << 13) + (rest >= 0x7c00 ? 0x70000000 : 0x38000000));
    if (rest < 0x400) size = float(rest) * 0x1p-24f;
    return half.bits & 0x8000 ? -size : size;
}

float unit(float value) { return value > 0 ? std::min(value, 1.f) : 0; }
void store(float& to, float value) { to = value; }
void store(uint8_t& to, float value) { to = uint8_t(unit(value) * 255 + 0.5f); }
void store(uint16_t& to, float value) { to = uint16_t(unit(value) * 65535 + 0.5f); }
// To the nearest, ties to even. What is too large becomes the largest finite value.
void store(Half& to, float value) {
    const float size = std::min(std::fabs(value), 65504.f);
    const auto bits = same_bits<uint32_t>(size);
    uint32_t rest = (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
    if (size < 0x1p-14f) rest = same_bits<uint32_t>(size + 0.5f) & 0x7ff;  // floats near 0.5 are 2^-24 apart
    to.bits = uint16_t((std::isnan(value) ? 0x7e00 : rest) | (same_bits<uint32_t>(value) >> 16 & 0x8000));
}

// Colour under no alpha is left alone, so that glows survive, as in nitlift/media/stills/alpha.py.
float weight(float alpha, bool weighted) { return (weighted & (alpha > 0) & (alpha < INFINITY)) ? alpha : 1.f; }

template <int N, class Sample>
void read_row(const Sample* __restrict in, float* __restrict r, float* __restrict g, float* __restrict b,
              float* __restrict a, int64_t width, int64_t step, bool weighted) {
    for (int64_t x = 0; x < width; ++x, in += N * step) {
        float by = 1;
        if constexpr (N == 4) by = weight(a[x] = load(in[3]), weighted);
        r[x] = load(in[0]) / by;
        g[x] = load(in[1 % N]) / by;
        b[x] = load(in[2 % N]) / by;
    }
}

bool is_finite(const float* r, const float* g, const float* b, int64_t width) {
    int all = 1;
    for (int64_t x = 0; x < width; ++x) all &= std::fabs(r[x] + g[x] + b[x]) < INFINITY;
    return all;
}

template <int N, bool kHasAlpha, class Sample>
void write_row(const float* __restrict r, const float* __restrict g, const float* __restrict b,
               const float* __restrict a, Sample* __restrict out, int64_t width, bool weighted) {
    for (int64_t x = 0; x < width; ++x, out += N) {
        const float alpha = kHasAlpha ? a[x] : 1.f, by = weight(alpha, weighted);
        if constexpr (N >= 3) store(out[0], r[x] * by), store(out[1], g[x] * by), store(out[2], b[x] * by);
        if constexpr (N != 3) store(out[N - 1], alpha);
    }
}

// Calls task(first sample, components as a type, y) for each row of `area`.
template <class Task>
void each_row(const Pixels& pixels, const Rect& area, const Task& task) {
    if (area.empty()) return;
    const auto typed = [&](auto sample, int64_t y) {
        auto* row = reinterpret_cast<decltype(sample)*>(pixels.data + (y - pixels.bounds.y1) * pixels.row_bytes);
        row += (area.x1 - pixels.bounds.x1) * pixels.step * pixels.components;
        if (pixels.components == 4) task(row, std::integral_constant<int, 4>(), y);
        if (pixels.components == 3) task(row, std::integral_constant<int, 3>(), y);
        if (pixels.components == 1) task(row, std::integral_constant<int, 1>(), y);
    };
    constexpr int64_t kBand = 32;
    std::atomic<int64_t> next{area.y1};
    const auto work = [&] {
        for (int64_t first; (first = next.fetch_add(kBand)) < area.y2;) {
            for (int64_t y = first; y < std::min(first + kBand, area.y2); ++y) {
                if (pixels.depth == Depth::kFloat) typed(float(), y);
                if (pixels.depth == Depth::kHalf) typed(Half(), y);
                if (pixels.depth == Depth::kShort) typed(uint16_t(), y);
                if (pixels.depth == Depth::kByte) typed(uint8_t(), y);
            }
        }
#ifdef __SSE2__
        _mm_sfence();  // or another process may not yet see what was streamed
#endif
    };
    static const int64_t cores = std::min<int64_t>(std::thread::hardware_concurrency(), kMaxThreads);
    std::vector<std::thread> helpers;
    try {
        while (int64_t(helpers.size()) + 1 < std::min(cores, area.width() * area.height() / kPixelsPerThread)) {
            helpers.emplace_back(work);
        }
    } catch (const std::system_error&) {  // fewer threads do the same work
    }
    work();
    for (auto& helper : helpers) helper.join();
}

float* plane_row(const Planes& planes, int plane, int64_t x, int64_t y) {
    if (plane == 3 && !planes.has_alpha) return nullptr;
    const Rect& all = planes.bounds;
    return planes.data + (plane * all.height() + all.y2 - 1 - y) * all.width() + (x - all.x1);
}

// Five rows of three bits a letter, over the middle of the frame.
bool is_lettered(const Rect& frame, int64_t x, int64_t y) {
    constexpr int kLetters[] = {075555, 072227, 072222, 044447, 072227, 074644, 072222,
                                0,      074647, 065655, 065655, 075557, 065655};
    constexpr int64_t kColumns = 4 * sizeof kLetters / sizeof *kLetters;
    const int64_t dot = std::max<int64_t>(1, frame.width() / (kColumns + 8));
    const int64_t across = x - frame.x1 - (frame.width() - kColumns * dot) / 2;
    const int64_t up = y - frame.y1 - (frame.height() - 5 * dot) / 2;
    if (across < 0 || across >= kColumns * dot || up < 0 || up >= 5 * dot || across / dot % 4 == 3) return false;
    return kLetters[across / dot / 4] >> (3 * (up / dot) + 2 - across / dot % 4) & 1;
}

}  // namespace

Pixels Pixels::sample(int64_t step) const {
    const int64_t width = (bounds.width() + step - 1) / step, height = (bounds.height() + step - 1) / step;
    char* bottom_row = data + (bounds.height() - 1) % step * row_bytes;
    return {bottom_row, row_bytes * step, {0, 0, width, height}, depth, components, step};
}

bool read_pixels(const Pixels& from, const Planes& to, bool unpremultiply) {
    const Rect area = from.bounds & to.bounds;
    if (!(area == to.bounds)) std::fill_n(to.data, (3 + to.has_alpha) * to.bounds.width() * to.bounds.height(), 0.f);
    std::atomic<bool> finite{true};
    const bool is_large = area.width() * area.height() > kCachedPixels;
    each_row(from, area, [&](auto* row, auto components, int64_t y) {
        float block[4][kBlockPixels];
        for (int64_t x = 0; x < area.width(); x += kBlockPixels) {
            const int64_t count = std::min(kBlockPixels, area.width() - x);
            const auto* first = row + x * from.step * components();
            read_row<components()>(first, block[0], block[1], block[2], block[3], count, from.step, unpremultiply);
            if (!is_finite(block[0], block[1], block[2], count)) finite = false;
            for (int index = 0; index < std::max<int>(3, components); ++index) {
                float* plane = plane_row(to, index, area.x1 + x, y);
                if (is_large) stream(plane, block[index], count * sizeof *plane);
                if (!is_large) std::copy_n(block[index], count, plane);
            }
        }
    });
    return finite;
}

void write_pixels(const Planes& from, const Pixels& to, const Rect& window, bool premultiply) {
    const Rect wanted = window & to.bounds, area = wanted & from.bounds;
    if (!(area == wanted)) {
        each_row(to, wanted, [&](auto* row, auto components, int64_t) {
            std::memset(row, 0, wanted.width() * components() * sizeof *row);
        });
    }
    each_row(to, area, [&](auto* row, auto components, int64_t y) {
        std::remove_reference_t<decltype(*row)> block[4 * kBlockPixels];
        for (int64_t x = 0; x < area.width(); x += kBlockPixels) {
            const int64_t count = std::min(kBlockPixels, area.width() - x);
            const auto plane = [&](int index) { return plane_row(from, index, area.x1 + x, y); };
            if (from.has_alpha) {
                write_row<components(), true>(plane(0), plane(1), plane(2), plane(3), block, count, premultiply);
            } else {
                write_row<components(), false>(plane(0), plane(1), plane(2), nullptr, block, count, false);
            }
            stream(row + x * components(), block, count * components() * sizeof *row);
        }
    });
}

void paint_error(const Pixels& to, const Rect& window) {
    constexpr float kLevel = 0.6f;  // plain in any space, and no glare in PQ
    const Rect area = window & to.bounds;
    const int64_t stripe = std::max<int64_t>(1, to.bounds.width() / 16);
    each_row(to, area, [&](auto* row, auto components, int64_t y) {
        for (int64_t x = area.x1; x < area.x2; ++x, row += components()) {
            const bool letter = is_lettered(to.bounds, x, y);
            const float magenta = letter || (x - to.bounds.x1 + y - to.bounds.y1) / stripe % 2 ? kLevel : 0;
            const float colour[] = {magenta, letter ? kLevel : 0, magenta, 1};
            for (int c = 0; c < components(); ++c) store(row[c], colour[c]);
        }
    });
}
