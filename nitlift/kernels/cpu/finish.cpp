// nitlift/pipeline/finish.py, step for step, in one pass.
#include "colour.h"
#include "parallel.h"

struct FinishConstants {
    float bt709_to_bt2020[9], rgb_to_lms[9], lms_to_ictcp[9], ictcp_to_lms[9], lms_to_rgb[9], to_gamut[9],
        from_gamut[9], luma[3];
    float white_nits, model_scale, peak_nits, knee_nits, strength, saturation, lift, lift_knee;
    float min_gain, max_gain[2], chroma_ratio[2], hue_slope[2], clipped_code, gamut_slack, tiny;
};

namespace {

constexpr int BISECTIONS = 6;

struct Finish : FinishConstants {
    INLINE Pixels to_ictcp(Pixels nits) const {
        return transform(lms_to_ictcp, pq_encode(transform(rgb_to_lms, nits)));
    }
    INLINE Pixels from_ictcp(Pixels p) const { return transform(lms_to_rgb, pq_decode(transform(ictcp_to_lms, p))); }

    INLINE Pixels bound_gain(Pixels nits, Pixels seen, Pixels direct, Vec top_code) const {
        Vec seen_y = dot(luma, seen) + tiny, y = dot(luma, nits);
        Vec ceiling = max_gain[0] + (max_gain[1] - max_gain[0]) * top_code, gain = clamp(y / seen_y, min_gain, ceiling);
        Vec excess = vmax(y / (seen_y * ceiling), 1.f);
        return nits * (1.f / excess) + seen * vmax(min_gain - y / seen_y, 0.f) + (direct - seen) * gain;
    }

    INLINE Pixels limit_lift(Pixels nits) const {
        Vec y = vmax(dot(luma, nits) * (1 / white_nits), 1.f), above = y - 1.f;
        return nits * ((1.f + above * (lift + (1 - lift) * lift_knee / (lift_knee + above))) / y);
    }

    INLINE Vec roll_off(Pixels rgb) const {
        Vec top = vmax(largest(rgb), knee_nits), over = top - knee_nits, room = splat(peak_nits - knee_nits);
        return (knee_nits + over * room / vsqrt(over * over + room * room + tiny)) / top;
    }

    INLINE Pixels guard_colour(Pixels model, Pixels source, Vec top_code) const {
        Vec inverse_square = 1.f / (source[1] * source[1] + source[2] * source[2] + tiny);
        Vec along =
            clamp((model[1] * source[1] + model[2] * source[2]) * inverse_square, chroma_ratio[0], chroma_ratio[1]);
        Vec clipped = vmax((top_code - clipped_code) * (1 / (1 - clipped_code)), 0.f);
        Vec room = along * (hue_slope[0] + (hue_slope[1] - hue_slope[0]) * clipped);
        Vec across = clamp((model[2] * source[1] - model[1] * source[2]) * inverse_square, -room, room);
        return {{model[0], saturation * (along * source[1] - across * source[2]),
                 saturation * (along * source[2] + across * source[1])}};
    }

    INLINE Pixels overshoot(Pixels rgb) const {
        Vec floor = -gamut_slack * largest(rgb);
        return each([&](int c) { return vmax(floor - rgb[c], rgb[c] - peak_nits * (1 + gamut_slack)); });
    }

    INLINE Pixels fit_display(Pixels colour, Pixels rgb) const {
        const IntVec is_outside = largest(overshoot(rgb)) > 0.f;
        if (!any(is_outside)) return rgb;
        Vec grey = vmin(pq_decode(colour[0]), peak_nits), share{};
        Pixels inside{{grey, grey, grey}}, outside = rgb;
        for (int halving = 1; halving <= BISECTIONS; ++halving) {
            Vec trial = share + 1.f / (1 << halving);
            Pixels middle = transform(to_gamut, from_ictcp({{colour[0], colour[1] * trial, colour[2] * trial}}));
            IntVec fits = largest(overshoot(middle)) <= 0.f;
            share = fits ? trial : share;
            inside = choose(fits, middle, inside);
            outside = choose(fits, outside, middle);
        }
        Pixels past = overshoot(outside), short_of = overshoot(inside);
        Vec back = largest(
            each([&](int c) { return vmax(past[c], 0.f) / (vmax(past[c], 0.f) - vmin(short_of[c], 0.f) + tiny); }));
        return choose(is_outside, outside + (inside - outside) * back, rgb);
    }

    INLINE Pixels operator()(Pixels codes, Pixels model_nits, Vec matte) const {
        Pixels light = each([&](int c) {
            Vec magnitude = white_nits * vpow(vabs(codes[c]), BT1886_GAMMA);
            return codes[c] < 0.f ? -magnitude : magnitude;
        });
        Pixels direct = transform(bt709_to_bt2020, light);
        Pixels seen = transform(bt709_to_bt2020, each([&](int c) { return clamp(light[c], 0.f, white_nits); }));
        Pixels source = to_ictcp(direct);
        Vec top_code = clamp(largest(codes), 0.f, 1.f);

        Pixels nits = each([&](int c) { return model_scale * clamp(model_nits[c], 0.f, 1e4f); });
        nits = limit_lift(bound_gain(nits, seen, direct, top_code));
        Pixels guarded = guard_colour(to_ictcp(nits * roll_off(transform(to_gamut, nits))), source, top_code);

        Vec share = strength * (1.f - matte);
        Pixels mixed = source + (guarded - source) * share;
        Pixels rgb = fit_display(mixed, transform(to_gamut, choose(share > 0.f, from_ictcp(mixed), direct)));
        Pixels out = transform(from_gamut, each([&](int c) { return clamp(rgb[c], 0.f, peak_nits); }));
        return each([&](int c) { return clamp(out[c], 0.f, peak_nits); });
    }
};

}  // namespace

// `matte` may be null, and `out` may be `model_nits`.
EXPORT void finish(const float* codes, const float* model_nits, const float* matte, float* out, int64_t pixels,
                   const FinishConstants* constants, int threads) {
    const Finish op{*constants};
    parallel_pixels(pixels, threads, [&](int64_t i, int n) {
        Vec held = matte ? load(matte + i, n) : Vec{};
        store_planes(out + i, pixels,
                     op(load_planes(codes + i, pixels, n), load_planes(model_nits + i, pixels, n), held), n);
    });
}
