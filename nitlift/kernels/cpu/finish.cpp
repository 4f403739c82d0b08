#include "finish.h"

#include "curves.h"

// A step that no lane of a vector needs is skipped. Where it is not skipped, it leaves those lanes' bits alone.

namespace {

void multiply(const float* left, int rows, const float* right, float* product) {
    for (int i = 0; i < 3 * rows; ++i) {
        const float* row = left + i / 3 * 3;
        product[i] = float(double(row[0]) * right[i % 3] + double(row[1]) * right[3 + i % 3] +
                           double(row[2]) * right[6 + i % 3]);
    }
}

constexpr int BISECTIONS = 6;

}  // namespace

Finish::Finish(const FinishConstants& constants) : FinishConstants(constants) {
    for (int i = 0; i < 9; ++i) light_to_nits[i] = white_nits * bt709_to_bt2020[i];
    multiply(luma, 1, light_to_nits, light_to_luminance);
    multiply(rgb_to_lms, 3, light_to_nits, light_to_lms);
    multiply(to_gamut, 3, light_to_nits, light_to_gamut);
    multiply(to_gamut, 3, lms_to_rgb, lms_to_gamut);
}

// The gain bounds, the lift and the roll-off. It leaves LMS.
void Finish::limit_model(Line& line, int count) const {
    for (int x = 0; x < count; x += LANES) {
        const Pixels model = line[x], direct = light[x], seen = unit_range(direct);
        Pixels nits = each([&](int c) { return model_scale * clamp(model[c], 0.f, 1e4f); });
        const Vec seen_y = dot(light_to_luminance, seen) + tiny, y = dot(luma, nits);
        const Vec ceiling = max_gain[0] + (max_gain[1] - max_gain[0]) * load(top_codes + x);
        const IntVec is_bounded = (y > seen_y * ceiling) | (y < seen_y * min_gain) | (direct[0] != seen[0]) |
                                  (direct[1] != seen[1]) | (direct[2] != seen[2]);
        if (in_any_lane(is_bounded)) {
            const Vec gain = y / seen_y;
            const Pixels added = seen * vmax(min_gain - gain, 0.f) + (direct - seen) * clamp(gain, min_gain, ceiling);
            nits = choose(is_bounded, nits * (ceiling / vmax(gain, ceiling)) + transform(light_to_nits, added), nits);
        }
        line.put(x, nits);
    }
    const float per_white = 1 / white_nits, room = peak_nits - knee_nits;
    for (int x = 0; x < count; x += LANES) {
        Pixels nits = line[x];
        const Vec y = vmax(dot(luma, nits) * per_white, 1.f);
        if (in_any_lane(y > 1.f)) {
            const Vec above = y - 1.f, knee = lift_knee + above;
            nits = nits * ((knee + above * (lift * knee + (1 - lift) * lift_knee)) / (knee * y));
        }
        const Vec top = vmax(largest(transform(to_gamut, nits)), knee_nits);
        if (in_any_lane(top > knee_nits)) {
            const Vec over = top - knee_nits;
            nits = nits * ((knee_nits + over * room / vsqrt(over * over + room * room + tiny)) / top);
        }
        line.put(x, transform(rgb_to_lms, nits));
    }
}

INLINE Pixels Finish::guard_colour(Pixels model, Pixels source, Vec top_code) const {
    Vec inverse_square = 1.f / (source[1] * source[1] + source[2] * source[2] + tiny);
    Vec along = clamp((model[1] * source[1] + model[2] * source[2]) * inverse_square, chroma_ratio[0], chroma_ratio[1]);
    Vec clipped = vmax(top_code - clipped_code, 0.f);
    Vec room = along * (hue_slope[0] + (hue_slope[1] - hue_slope[0]) / (1 - clipped_code) * clipped);
    Vec across = clamp((model[2] * source[1] - model[1] * source[2]) * inverse_square, -room, room);
    return {{model[0], saturation * (along * source[1] - across * source[2]),
             saturation * (along * source[2] + across * source[1])}};
}

INLINE Pixels Finish::overshoot(Pixels rgb) const {
    Vec floor = -gamut_slack * largest(rgb);
    return each([&](int c) { return vmax(floor - rgb[c], rgb[c] - peak_nits * (1 + gamut_slack)); });
}

__attribute__((noinline)) Pixels Finish::fit_display(Pixels colour, Pixels rgb) const {
    Vec grey = colour[0], share{};
    PqDecode::apply<1>(&grey);
    grey = vmin(grey, peak_nits);
    Pixels inside{{grey, grey, grey}}, outside = rgb;
    for (int halving = 1; halving <= BISECTIONS; ++halving) {
        Vec trial = share + 1.f / (1 << halving);
        Pixels lms = follow<PqDecode>(transform(ictcp_to_lms, {{colour[0], colour[1] * trial, colour[2] * trial}}));
        Pixels middle = transform(lms_to_gamut, lms);
        IntVec fits = largest(overshoot(middle)) <= 0.f;
        share = fits ? trial : share;
        inside = choose(fits, middle, inside);
        outside = choose(fits, outside, middle);
    }
    Pixels past = overshoot(outside), short_of = overshoot(inside);
    Vec back =
        largest(each([&](int c) { return vmax(past[c], 0.f) / (vmax(past[c], 0.f) - vmin(short_of[c], 0.f) + tiny); }));
    return outside + (inside - outside) * back;
}

void Finish::operator()(const Line& codes, Line& line, const float* matte, int count) {
    follow<SignedGamma>(codes, light, count);
    for (int x = 0; x < count; x += LANES) {
        store(top_codes + x, clamp(largest(codes[x]), 0.f, 1.f));
        store(shares + x, strength * (1.f - (matte ? load(matte + x) : Vec{})));
        source.put(x, transform(light_to_lms, light[x]));
    }
    limit_model(line, count);
    follow<PqEncode>(source, source, count);
    follow<PqEncode>(line, line, count);

    Line& mixed = source;
    for (int x = 0; x < count; x += LANES) {
        const Pixels direct = transform(lms_to_ictcp, source[x]);
        const Pixels guarded = guard_colour(transform(lms_to_ictcp, line[x]), direct, load(top_codes + x));
        mixed.put(x, direct + (guarded - direct) * load(shares + x));
    }
    for (int x = 0; x < count; x += LANES) line.put(x, transform(ictcp_to_lms, mixed[x]));
    follow<PqDecode>(line, line, count);

    for (int x = 0; x < count; x += LANES) {
        Pixels rgb = transform(lms_to_gamut, line[x]);
        const IntVec is_direct = load(shares + x) <= 0.f;
        if (in_any_lane(is_direct)) rgb = choose(is_direct, transform(light_to_gamut, light[x]), rgb);
        const Vec top = largest(rgb), bottom = vmin(rgb[0], vmin(rgb[1], rgb[2]));
        if (in_any_lane((bottom < 0.f) | (top > peak_nits))) {
            const IntVec is_outside = largest(overshoot(rgb)) > 0.f;
            if (in_any_lane(is_outside)) rgb = choose(is_outside, fit_display(mixed[x], rgb), rgb);
            rgb = each([&](int c) { return clamp(rgb[c], 0.f, peak_nits); });
        }
        const Pixels out = transform(from_gamut, rgb);
        line.put(x, each([&](int c) { return clamp(out[c], 0.f, peak_nits); }));
    }
}

// `matte` may be null, and `out` may be `model_nits`.
EXPORT void finish(const float* codes, const float* model_nits, const float* matte, float* out, int64_t pixels,
                   const FinishConstants* constants, int threads) {
    parallel_spans(pixels, 128 * LINE_PIXELS, threads, [=](int64_t begin, int64_t end) {
        Finish finish(*constants);
        Line sdr{}, nits{};
        float held[LINE_PIXELS]{};
        for (int64_t i = begin; i < end; i += LINE_PIXELS) {
            const int count = int(std::min<int64_t>(LINE_PIXELS, end - i));
            sdr.read(codes + i, pixels, count);
            nits.read(model_nits + i, pixels, count);
            if (matte) std::copy_n(matte + i, count, held);
            finish(sdr, nits, matte ? held : nullptr, count);
            nits.write(out + i, pixels, count);
        }
    });
}
