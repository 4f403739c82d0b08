// nitlift/colour/ycbcr.py: integer planes to and from R'G'B'.
#include "colour.h"
#include "parallel.h"

struct Planes {
    void* data[3];
    int64_t row_stride[3];  // in samples
    int64_t height, width, chroma_height, chroma_width, sample_bytes, subsampling[2];
    float siting[2], zero_code[3], max_code;
    float matrix[9];  // in the direction of the call
};

namespace {

constexpr int BAND_ROWS = 32;

struct Taps {
    int before, after;
    float weight;
};

Taps chroma_taps(const Planes& p, int axis, int64_t luma_index) {
    int last = int(axis == 0 ? p.chroma_height : p.chroma_width) - 1;
    float position = std::clamp((luma_index - p.siting[axis]) / p.subsampling[axis], 0.f, float(last));
    return {int(position), std::min(int(position) + 1, last), position - int(position)};
}

template <class Sample>
void decode(const Planes& p, float* rgb, int threads) {
    const int64_t width = p.width;
    std::vector<Taps> across(width);
    for (int64_t x = 0; x < width; ++x) across[x] = chroma_taps(p, 1, x);
    auto row = [&](int plane, int64_t y) {
        return static_cast<const Sample*>(p.data[plane]) + y * p.row_stride[plane];
    };

    parallel_spans(p.height, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        Buffer line_buffer(3 * width), chroma_buffer(p.chroma_width);
        float *line = line_buffer, *chroma = chroma_buffer;
        for (int64_t y = top; y < bottom; ++y) {
            const Sample* luma = row(0, y);
            for (int64_t x = 0; x < width; ++x) line[x] = luma[x] - p.zero_code[0];
            const Taps down = chroma_taps(p, 0, y);
            for (int c = 1; c < 3; ++c) {
                const Sample *above = row(c, down.before), *below = row(c, down.after);
                for (int64_t x = 0; x < p.chroma_width; ++x)
                    chroma[x] = above[x] + down.weight * (below[x] - above[x]) - p.zero_code[c];
                for (int64_t x = 0; x < width; ++x) {
                    const Taps t = across[x];
                    line[c * width + x] = chroma[t.before] + t.weight * (chroma[t.after] - chroma[t.before]);
                }
            }
            for (int64_t x = 0; x < width; x += LANES) {
                int n = int(std::min<int64_t>(LANES, width - x));
                store_planes(rgb + y * width + x, p.height * width,
                             transform(p.matrix, load_planes(line + x, width, n)), n);
            }
        }
    });
}

// Row y as unrounded codes, one plane after another.
void codes_of_row(const Planes& p, const float* rgb, int64_t y, float* line) {
    for (int64_t x = 0; x < p.width; x += LANES) {
        int n = int(std::min<int64_t>(LANES, p.width - x));
        Pixels signal = load_planes(rgb + std::clamp<int64_t>(y, 0, p.height - 1) * p.width + x, p.height * p.width, n);
        store_planes(line + x, p.width, transform(p.matrix, each([&](int c) { return clamp(signal[c], 0.f, 1.f); })),
                     n);
    }
}

void quantise(const Planes& p, int plane, int64_t y, const float* line, int64_t count) {
    int16_t* to = static_cast<int16_t*>(p.data[plane]) + y * p.row_stride[plane];
    const float offset = p.zero_code[plane] + 0.5f;
    const int top = int(p.max_code);
    for (int64_t x = 0; x < count; ++x) to[x] = int16_t(std::clamp(int(line[x] + offset), 0, top));
}

}  // namespace

EXPORT void planes_to_rgb(const Planes* planes, float* rgb, int threads) {
    planes->sample_bytes == 1 ? decode<uint8_t>(*planes, rgb, threads) : decode<uint16_t>(*planes, rgb, threads);
}

EXPORT void rgb_to_planes(const float* rgb, const Planes* planes, int threads) {
    const Planes& p = *planes;
    const int64_t width = p.width;
    parallel_spans(p.chroma_height, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        Buffer first(3 * width), second(3 * width), third(3 * width), padded(width + 2), halved(p.chroma_width);
        float *above = first, *line = second, *below = third, *chroma = padded + 1;
        const bool halve_rows = p.subsampling[0] == 2;
        if (halve_rows) codes_of_row(p, rgb, 2 * top - 1, below);
        for (int64_t row = top; row < bottom; ++row) {
            const int64_t y = row * p.subsampling[0];
            codes_of_row(p, rgb, y, line);
            quantise(p, 0, y, line, width);
            if (halve_rows) {
                std::swap(above, below);
                codes_of_row(p, rgb, y + 1, below);
                if (y + 1 < p.height) quantise(p, 0, y + 1, below, width);
            }
            for (int c = 1; c < 3; ++c) {
                for (int64_t x = 0, i = c * width; x < width; ++x, ++i)
                    chroma[x] = halve_rows ? (above[i] + 2 * line[i] + below[i]) / 4 : line[i];
                if (p.subsampling[1] == 2) {
                    chroma[-1] = chroma[0], chroma[width] = chroma[width - 1];
                    for (int64_t x = 0; x < p.chroma_width; ++x)
                        halved[x] = (chroma[2 * x - 1] + 2 * chroma[2 * x] + chroma[2 * x + 1]) / 4;
                }
                quantise(p, c, row, p.subsampling[1] == 2 ? halved : chroma, p.chroma_width);
            }
        }
    });
}
