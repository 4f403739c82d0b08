// nitlift/colour/ycbcr.py: integer planes to and from R'G'B'.
#include "pictures.h"

namespace {

constexpr int BAND_ROWS = 64;

// Loops run on to a multiple of this, over buffers with room to spare: their remainders would take as long again.
constexpr int ROUND = 32, ROOM = Picture::MAX_COUNT + 2 * ROUND;
constexpr int rounded_up(int count) { return (count + ROUND - 1) & -ROUND; }

// A matrix that a loop keeps in registers. One behind a pointer is loaded again after every store.
struct Transform {
    float m[9];

    explicit Transform(const float* from) { std::copy_n(from, 9, m); }
    INLINE Pixels operator()(Pixels p) const {
        return each([&](int row) { return m[3 * row] * p[0] + m[3 * row + 1] * p[1] + m[3 * row + 2] * p[2]; });
    }
};

// Samples from `first` on. Where they pass an end of the row, which then repeats, they are copied to `spare`.
template <class Sample>
INLINE const Sample* samples_of(const Sample* row, int64_t length, int64_t first, int count, Sample* spare) {
    if (first >= 0 && first + count <= length) return row + first;
    const int before = first < 0, within = int(std::min<int64_t>(count, length - first)) - before;
    spare[0] = row[0];
    std::copy_n(row + first + before, within, spare + before);
    std::fill(spare + before + within, spare + count, row[length - 1]);
    return spare;
}

// A row of chroma at the luma's size. Its weights are eighths, so every sum is exact.
template <class Sample, int FACTOR>
void read_chroma(const Picture& p, int plane, int64_t y, int64_t left, int count, float* __restrict to) {
    const float down = std::clamp((y - p.siting[0]) / p.subsampling[0], 0.f, float(p.chroma_height - 1));
    const float weight = down - int(down), zero = p.zero_code[plane];
    const int groups = rounded_up(count) / FACTOR, samples = rounded_up(groups + 3);
    Sample spares[2][ROOM];
    auto nearby = [&](int i) {
        const Sample* row = p.row<Sample>(plane, std::min(int64_t(down) + i, p.chroma_height - 1));
        return samples_of(row, p.chroma_width, left / FACTOR - 1, samples, spares[i]);
    };
    prefetch(p.row<Sample>(plane, int64_t(down)), 2 * p.row_stride[plane] + left / FACTOR, groups);
    float row[ROOM];
    const Sample *above = nearby(0), *below = weight == 0 ? nullptr : nearby(1);
    if (below)
        for (int x = 0; x < samples; ++x) row[x] = (1 - weight) * above[x] + (weight * below[x] - zero);
    else
        for (int x = 0; x < samples; ++x) row[x] = above[x] - zero;

    const float* before[FACTOR];
    float shares[FACTOR];
    for (int phase = 0; phase < FACTOR; ++phase) {
        const float position = 1 + (left % FACTOR + phase - p.siting[1]) / FACTOR;
        before[phase] = row + int(position), shares[phase] = position - int(position);
    }
    for (int x = 0; x < groups; ++x)
        for (int phase = 0; phase < FACTOR; ++phase)
            to[FACTOR * x + phase] = before[phase][x] + shares[phase] * (before[phase][x + 1] - before[phase][x]);
}

template <class Sample>
void read_codes(const Picture& p, int64_t y, int64_t left, int count, float* to, int stride) {
    Sample spare[ROOM];
    const Sample* __restrict luma = samples_of(p.row<Sample>(0, y), p.width, left, rounded_up(count), spare);
    prefetch(p.row<Sample>(0, y), p.row_stride[0] + left, count);
    const float zero = p.zero_code[0];
    for (int x = 0; x < rounded_up(count); ++x) to[x] = luma[x] - zero;
    const auto read = p.subsampling[1] == 1   ? read_chroma<Sample, 1>
                      : p.subsampling[1] == 2 ? read_chroma<Sample, 2>
                                              : read_chroma<Sample, 4>;
    for (int c = 1; c < 3; ++c) read(p, c, y, left, count, to + c * stride);
}

// Calls op(y, left, count, signal) for every `step`th row.
template <class Op>
void each_line(const Picture& picture, int64_t step, int threads, const Op& op) {
    parallel_spans(picture.height, BAND_ROWS * step, threads, [&](int64_t top, int64_t bottom) {
        Line line{};
        for (int64_t y = top; y < bottom; y += step)
            for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
                const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
                picture.read_line(y, left, count, line);
                op(y, left, count, line);
            }
    });
}

}  // namespace

void Picture::read(int64_t y, int64_t left, int count, float* to, int stride) const {
    if (sample_bytes == 4) {
        for (int c = 0; c < 3; ++c) {
            std::copy_n(row<float>(c, y) + left, count, to + c * stride);
            prefetch(row<float>(c, y), row_stride[c] + left, count);
        }
        return;
    }
    (sample_bytes == 1 ? read_codes<uint8_t> : read_codes<uint16_t>)(*this, y, left, count, to, stride);
    const Transform matrix(to_rgb);
    const Vec least = splat(low), most = splat(high);
    for (int x = 0; x < count; x += LANES) {
        const Pixels rgb = matrix(each([&](int c) { return load(to + c * stride + x); }));
        for (int c = 0; c < 3; ++c) store(to + c * stride + x, clamp(rgb[c], least, most));
    }
}

PlaneWriter::PlaneWriter(const Picture& planes, Tile tile)
    : needed{std::max<int64_t>(0, tile.top + 1 - planes.subsampling[0]), tile.bottom,
             std::max<int64_t>(0, tile.left + 1 - planes.subsampling[1]), tile.right},
      p(planes),
      tile(tile) {
    for (int y = 0; y < 8; ++y)
        for (int x = 0; x < LINE_PIXELS + 8; ++x) thresholds[y][x] = p.thresholds[y][x % 8];
}

void PlaneWriter::quantise(int plane, int64_t y, int64_t left, const float* codes, int count) const {
    int16_t samples[LINE_PIXELS];
    const float *threshold = thresholds[y % 8] + left % 8, zero = p.zero_code[plane];
    const int top = int(p.max_code);
    for (int x = 0; x < rounded_up(count); ++x)
        samples[x] = int16_t(std::min(std::max(int(codes[x] + zero + threshold[x]), 0), top));
    std::copy_n(samples, count, p.row<int16_t>(plane, y) + left);
    prefetch(p.row<int16_t>(plane, y), p.row_stride[plane] + left, count);
}

void PlaneWriter::write_chroma(int64_t y, const Line& codes) {
    const int margin = int(tile.left - needed.left), count = tile.width(), halved_count = (count + 1) / 2;
    for (int c = 1; c < 3; ++c) {
        const float* row = codes.planes[c] + margin;
        if (p.subsampling[1] == 1) {
            quantise(c, y, tile.left, row, count);
            continue;
        }
        float halved[LINE_PIXELS / 2];
        for (int x = 0; x < rounded_up(halved_count); ++x)  // the ends are put right next
            halved[x] = (row[2 * x - 1] + 2 * row[2 * x] + row[2 * x + 1]) / 4;
        for (int x : {0, halved_count - 1})
            halved[x] = (row[std::max(2 * x - 1, -margin)] + 2 * row[2 * x] + row[std::min(2 * x + 1, count - 1)]) / 4;
        quantise(c, y, tile.left / 2, halved, halved_count);
    }
}

void PlaneWriter::write(int64_t y, Line& line) {
    const int count = needed.width();
    const Transform to_codes(p.to_codes);
    for (int x = 0; x < count; x += LANES)
        line.put(x, to_codes(each([&](int c) { return clamp(line[x][c], 0.f, 1.f); })));
    if (y >= tile.top) quantise(0, y, tile.left, line.planes[0] + (tile.left - needed.left), tile.width());
    if (p.subsampling[0] == 1) return write_chroma(y, line);

    auto keep = [&](Line& kept) { std::memcpy(kept.planes[1], line.planes[1], 2 * sizeof line.planes[1]); };
    if (y == needed.top) keep(above);
    if (y < tile.top) return;
    if (y % 2 == 0) keep(middle);
    if (y % 2 == 0 && y + 1 < p.height) return;
    for (int c = 1; c < 3; ++c)
        for (int x = 0; x < count; x += LANES) {
            float* centre = middle.planes[c] + x;
            store(centre, (load(above.planes[c] + x) + 2 * load(centre) + load(line.planes[c] + x)) / 4);
        }
    write_chroma(y / 2, middle);
    keep(above);
}

// Every `step`th pixel of every `step`th row.
EXPORT void planes_to_rgb(const Picture* planes, float* rgb, int64_t step, int threads) {
    const int64_t width = divide_up(planes->width, step), pixels = width * divide_up(planes->height, step);
    each_line(*planes, step, threads, [=](int64_t y, int64_t left, int count, const Line& line) {
        float* row = rgb + y / step * width;
        if (step == 1) return line.write(row + left, pixels, count);
        for (int64_t x = divide_up(left, step); x * step < left + count; ++x)
            for (int c = 0; c < 3; ++c) row[c * pixels + x] = line.planes[c][x * step - left];
    });
}

EXPORT void planes_to_largest(const Picture* planes, float* out, int threads) {
    each_line(*planes, 1, threads, [=](int64_t y, int64_t left, int count, Line& line) {
        for (int x = 0; x < count; x += LANES) store(line.planes[0] + x, largest(line[x]));
        std::copy_n(line.planes[0], count, out + y * planes->width + left);
    });
}

EXPORT void rgb_to_planes(const Picture& picture, const Picture* planes, int threads) {
    parallel_tiles(picture.height, picture.width, BAND_ROWS, PlaneWriter::MAX_WIDTH, threads, [&](Tile tile) {
        PlaneWriter writer(*planes, tile);
        Line line{};
        for (int64_t y = writer.needed.top; y < tile.bottom; ++y) {
            picture.read_line(y, writer.needed.left, writer.needed.width(), line);
            writer.write(y, line);
        }
    });
}
