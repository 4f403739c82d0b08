// nitlift/quality/metrics.py: every no-reference statistic of an HDR picture, in one pass.
#include "gamut.h"
#include "parallel.h"
#include "segments.h"

struct StatisticsConstants {
    Bt709Gamut gamut;
    float luma[3], rgb_to_lms[9], lms_to_ictcp[9], highlight_nits, overexposed_light;
};

namespace {

constexpr int64_t STRIP_ROWS = 64;

// The columns of the result, as quality/fused.py names them. From LUMINANCE on, a sum of squares follows each sum.
enum { HIGHLIGHTS, EXCESS, WIDE, OUTSIDE, SATURATION, OVEREXPOSED, LEVEL, LUMINANCE };
enum { RED_GREEN = LUMINANCE + 2, YELLOW_BLUE = RED_GREEN + 2, EDGE = YELLOW_BLUE + 2, COLUMNS = EDGE + 2 };

INLINE Vec first_lanes(int count) {
    Vec index;
    for (int i = 0; i < LANES; ++i) index[i] = i;
    return index < float(count) ? splat(1) : Vec{};
}

// Calls op(index, count, weights), where lanes past the end weigh nothing.
template <class Op>
INLINE void along(int64_t size, const Op& op) {
    int64_t i = 0;
    for (; i + LANES <= size; i += LANES) op(i, LANES, splat(1));
    if (i < size) op(i, int(size - i), first_lanes(size - i));
}

// Sums about the first value, so that float32 loses nothing on a flat, bright row.
struct Moments {
    float origin;
    Vec sum{}, squares{};

    INLINE void add(Vec value, Vec weights) {
        Vec offset = (value - origin) * weights;
        sum += offset;
        squares += offset * offset;
    }
    INLINE void add_to(double* totals, int64_t count) const {
        double offsets = sum_lanes(sum), about = origin;
        totals[0] += offsets + count * about;
        totals[1] += sum_lanes(squares) + about * (2 * offsets + count * about);
    }
};

struct Strip : StatisticsConstants {
    Segments pq;
    const float* nits;
    int64_t height, width, stride;

    INLINE Pixels pixels(int64_t row, int64_t x, int count) const {
        return load_planes(nits + row * width + x, height * width, count);
    }

    void encode_row(float* values) const {
        const Segments curve = pq;
        for (int64_t x = 0, end = width; x < end; x += LANES) store(values + x, curve(load(values + x)));
    }

    void luminance_codes(int64_t row, float* codes) const {
        along(width, [&](int64_t x, int n, Vec) { store(codes + x, dot(luma, pixels(row, x, n))); });
        encode_row(codes);
    }

    void volume(int64_t row, float* brightest, float* rgb_lms, double* totals) const {
        Vec highlights{}, excess{}, wide{}, outside{}, overexposed{};
        Moments luminance{dot(luma, pixels(row, 0, 1))[0]};
        along(width, [&](int64_t x, int n, Vec weights) {
            Pixels p = pixels(row, x, n);  // black past the end, which adds to no sum
            Vec y = dot(luma, p);
            luminance.add(y, weights);
            highlights += y > highlight_nits ? weights : Vec{};
            excess += vmax(y - highlight_nits, 0.f);
            store(brightest + row * width + x, largest(p), n);
            store_planes(rgb_lms + x, stride, p, LANES);
            store_planes(rgb_lms + 3 * stride + x, stride, transform(rgb_to_lms, p), LANES);

            Pixels r = gamut.scaled(p);
            wide += gamut.is_wide(r) ? weights : Vec{};
            outside += gamut.distance(r);
            Pixels clipped = transform(gamut.to_bt709, each([&](int c) { return clamp(p[c], 0.f, highlight_nits); }));
            overexposed += largest(clipped) >= overexposed_light * highlight_nits ? weights : Vec{};
        });
        totals[HIGHLIGHTS] += sum_lanes(highlights);
        totals[EXCESS] += sum_lanes(excess);
        totals[WIDE] += sum_lanes(wide);
        totals[OUTSIDE] += sum_lanes(outside);
        totals[OVEREXPOSED] += sum_lanes(overexposed);
        luminance.add_to(totals + LUMINANCE, width);
    }

    void colourfulness(const float* rgb_lms_codes, const float* y_codes, double* totals) const {
        auto red_green = [](Pixels p) { return p[0] - p[1]; };
        auto yellow_blue = [](Pixels p) { return 0.5f * (p[0] + p[1]) - p[2]; };
        Pixels first = load_planes(rgb_lms_codes, stride, LANES);
        Moments a{red_green(first)[0]}, b{yellow_blue(first)[0]};
        Vec saturation{}, level{};
        along(width, [&](int64_t x, int, Vec weights) {
            Pixels rgb = load_planes(rgb_lms_codes + x, stride, LANES);
            Pixels lms = load_planes(rgb_lms_codes + 3 * stride + x, stride, LANES);
            Vec ct = dot(lms_to_ictcp + 3, lms), cp = dot(lms_to_ictcp + 6, lms);
            a.add(red_green(rgb), weights);
            b.add(yellow_blue(rgb), weights);
            saturation += vsqrt(ct * ct + cp * cp) * weights;
            level += load(y_codes + x) * weights;
        });
        totals[SATURATION] += sum_lanes(saturation);
        totals[LEVEL] += sum_lanes(level);
        a.add_to(totals + RED_GREEN, width);
        b.add_to(totals + YELLOW_BLUE, width);
    }

    void edges(const float* above, const float* middle, const float* below, double* totals) const {
        auto sobel = [&](int64_t x) {
            auto column = [&](int64_t at) { return load(above + at) + 2.f * load(middle + at) + load(below + at); };
            auto rise = [&](int64_t at) { return load(below + at) - load(above + at); };
            Vec across = column(x + 2) - column(x), down = rise(x) + 2.f * rise(x + 1) + rise(x + 2);
            return vsqrt(across * across + down * down);
        };
        Moments edge{sobel(0)[0]};
        along(width - 2, [&](int64_t x, int, Vec weights) { edge.add(sobel(x), weights); });
        edge.add_to(totals + EDGE, width - 2);
    }

    void operator()(int64_t begin, int64_t end, float* brightest, double* totals) const {
        Buffer rgb_lms(6 * stride), three_rows(3 * stride);
        auto y_codes = [&](int64_t row) { return three_rows + row % 3 * stride; };
        if (begin > 0) luminance_codes(begin - 1, y_codes(begin - 1));
        luminance_codes(begin, y_codes(begin));
        for (int64_t row = begin; row < end; ++row) {
            volume(row, brightest, rgb_lms, totals);
            for (int plane = 0; plane < 6; ++plane) encode_row(rgb_lms + plane * stride);
            colourfulness(rgb_lms, y_codes(row), totals);
            if (row + 1 == height) break;
            luminance_codes(row + 1, y_codes(row + 1));
            if (row > 0 && width > 2) edges(y_codes(row - 1), y_codes(row), y_codes(row + 1), totals);
        }
    }
};

}  // namespace

// `brightest` gets each pixel's largest channel. `totals` is COLUMNS zeros, to be added to.
EXPORT void picture_statistics(const float* nits, float* brightest, double* totals, int64_t height, int64_t width,
                               const StatisticsConstants* constants, const Segments* pq, int threads) {
    const Strip strip{*constants, *pq, nits, height, width, (divide_up(width, LANES) + 1) * LANES};
    std::vector<double> by_strip(divide_up(height, STRIP_ROWS) * COLUMNS);
    parallel_spans(height, STRIP_ROWS, threads, [&](int64_t begin, int64_t end) {
        strip(begin, end, brightest, by_strip.data() + begin / STRIP_ROWS * COLUMNS);
    });
    for (size_t i = 0; i < by_strip.size(); ++i) totals[i % COLUMNS] += by_strip[i];
}
