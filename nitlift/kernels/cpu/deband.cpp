// nitlift/pipeline/deband.py.
#include "colour.h"
#include "parallel.h"

struct DebandConstants {
    float to_ycbcr[9], to_rgb[9];
    float step_limits[2], texture_limits[2], max_change;
};

namespace {

constexpr int REACH = 16, TEXTURE_REACH = 4, STRIP_PIXELS = 32;

INLINE Vec fade_out(Vec x, const float* limits) {
    return clamp((limits[1] - x) * (1 / (limits[1] - limits[0])), 0.f, 1.f);
}

// `length` samples, `stride` floats apart, of `stride` lines at once; three planes, with room for REACH more
// at each end.
class Lines {
  public:
    Lines(const DebandConstants& constants, int64_t length, int64_t stride)
        : k(constants),
          length(length),
          stride(stride),
          plane(LANES * divide_up((length + 2 * REACH) * stride + LANES, LANES)),
          buffer(9 * plane) {}

    void put(int64_t at, Pixels p) { store_planes(picture(0) + at, plane, p, LANES); }

    void smooth() {
        int from = 0;
        for (int distance = 1; distance <= REACH; distance *= 2) {
            const int to = from == 1 ? 2 : 1;
            extend(picture(from));
            const float* source = picture(from);
            float* target = picture(to);
            for (int64_t i = 0; i < length * stride; i += LANES) {
                Pixels centre = at(source + i);
                Pixels before = at(source + i - distance * stride) - centre,
                       after = at(source + i + distance * stride) - centre;
                Vec step = largest(each([&](int c) { return vmax(vabs(before[c]), vabs(after[c])); }));
                store_planes(target + i, plane, centre + (before + after) * (0.25f * fade_out(step, k.step_limits)),
                             LANES);
            }
            from = to;
        }
        smoothed = picture(from);
    }

    INLINE Pixels result(int64_t i) {
        const float* luma = picture(0) + i;
        Vec texture = -vabs(load(luma + TEXTURE_REACH * stride) - load(luma - TEXTURE_REACH * stride));
        for (int j = -TEXTURE_REACH; j < TEXTURE_REACH; ++j)
            texture += vabs(load(luma + (j + 1) * stride) - load(luma + j * stride));
        Pixels original = at(luma), change = at(smoothed + i) - original;
        return original + each([&](int c) { return clamp(change[c], -k.max_change, k.max_change); }) *
                              fade_out(texture, k.texture_limits);
    }

  private:
    float* picture(int index) { return buffer + 3 * index * plane + REACH * stride; }
    INLINE Pixels at(const float* p) const { return load_planes(p, plane, LANES); }

    void extend(float* first) const {
        for (int c = 0; c < 3; ++c, first += plane) {
            float* last = first + (length - 1) * stride;
            for (int64_t j = 1; j <= REACH; ++j)
                for (int64_t x = 0, inward = std::min(j, length - 1) * stride; x < stride; ++x) {
                    first[x - j * stride] = 2 * first[x] - first[x + inward];
                    last[x + j * stride] = 2 * last[x] - last[x - inward];
                }
        }
    }

    const DebandConstants k;
    const int64_t length, stride, plane;
    Buffer buffer;
    const float* smoothed = nullptr;
};

INLINE Pixels unit_range(Pixels p) {
    return each([&](int c) { return clamp(p[c], 0.f, 1.f); });
}

}  // namespace

EXPORT void deband(const float* codes, float* out, int64_t height, int64_t width, const DebandConstants* k,
                   int threads) {
    const int64_t pixels = height * width;
    auto lanes_at = [=](int64_t x) { return int(std::min<int64_t>(LANES, width - x)); };

    parallel_spans(height, 32, threads, [&](int64_t top, int64_t bottom) {
        Lines row(*k, width, 1);
        for (int64_t y = top; y < bottom; ++y) {
            for (int64_t x = 0; x < width; x += LANES)
                row.put(x, transform(k->to_ycbcr, unit_range(load_planes(codes + y * width + x, pixels, lanes_at(x)))));
            row.smooth();
            for (int64_t x = 0; x < width; x += LANES)
                store_planes(out + y * width + x, pixels, row.result(x), lanes_at(x));
        }
    });
    parallel_spans(width, 8 * STRIP_PIXELS, threads, [&](int64_t begin, int64_t end) {
        Lines strip(*k, height, STRIP_PIXELS);
        for (int64_t left = begin; left < end; left += STRIP_PIXELS) {
            const int64_t right = std::min(end, left + STRIP_PIXELS);
            for (int64_t y = 0; y < height; ++y)
                for (int64_t x = left; x < right; x += LANES)
                    strip.put(y * STRIP_PIXELS + x - left, load_planes(out + y * width + x, pixels, lanes_at(x)));
            strip.smooth();
            for (int64_t y = 0; y < height; ++y)
                for (int64_t x = left; x < right; x += LANES) {
                    Pixels rgb = unit_range(transform(k->to_rgb, strip.result(y * STRIP_PIXELS + x - left)));
                    store_planes(out + y * width + x, pixels, rgb, lanes_at(x));
                }
        }
    });
}
