"""What the finish stage promises, for every model in both qualities."""

from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import pad

from nitlift.backends.cpu import CpuBackend
from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT2020, P3_D65, between, luminance, transform
from nitlift.colour.transfer import pq_encode
from nitlift.models.catalogue import descriptions, load_model
from nitlift.models.origins import for_origin
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import PUBLISHED, needs_shared, noise, published, scenery, terms

ORIGINS = ["ocio2", "bt2446c", "clip", "hable"]
OURS = [*descriptions(), "lsn-v1", "lsn-v2", *(f"lsn from {origin}" for origin in ORIGINS)]
ALL = [*OURS, *(pytest.param(published(stem), id=stem, marks=needs_shared) for stem in PUBLISHED)]
each_quality = pytest.mark.parametrize("quality", ["full", "draft"])
few = settings(max_examples=5)

sides, seeds = st.integers(1, 48), st.integers(0, 999)
trims = st.fixed_dictionaries(
    {
        "white": st.floats(100, 400),
        "peak": st.floats(400, 4000),
        "strength": st.just(1.0) | st.floats(0, 1),
        "saturation": st.just(1.0) | st.floats(0.5, 2),
        "highlights": st.just(0.0) | st.floats(-1, 1),
        "midtones": st.just(0.0) | st.floats(-1, 1),
        "shadows": st.just(0.0) | st.floats(-2, 2),
        "wide_colour": st.just(0.0) | st.floats(0, 1),
        "gamut": st.sampled_from(["p3", "bt2020"]),
    }
)


@cache
def loaded(model, quality):
    name, _, origin = str(model).partition(" from ")
    full = for_origin(load_model(name), origin or "generic", name)
    return full.draft() if quality == "draft" else full


def convert(codes, model, quality, **options):
    converter = Converter(Settings(**options), loaded(model, quality))
    return converter.render(codes, converter.look_of_still(codes))


def chroma_delta_e(nits):
    _, ct, cp = to_ictcp(nits)
    return 720 * torch.hypot(ct / 2, cp)


def assert_holds_for_each_pixel(codes, nits, options, keeps_hue=True, tints_cores=False):
    assert nits.isfinite().all()
    assert 0 <= nits.min() <= nits.max() <= torch.tensor(options["peak"])
    if options["gamut"] == "p3":
        assert transform(between(BT2020, P3_D65), nits).min() > -0.01
    assert (nits[:, codes.amax(0) == 0] < 0.005).all()
    is_core = (codes.amax(0) > 0.9) & tints_cores  # the clipped core of a coloured light takes its rim's colour
    assert (chroma_delta_e(nits)[(codes.amax(0) == codes.amin(0)) & ~is_core] < 1).all()

    direct = direct_mapping(codes) * options["white"] / 203
    ours, source = (torch.complex(*to_ictcp(light)[1:]) for light in (nits, direct))
    has_hue = (
        (chroma_delta_e(direct) > 1) & (chroma_delta_e(nits) > 0.1) & (codes.amax(0) <= 0.98) & (codes.amin(0) >= 0)
    )
    assert not keeps_hue or ((ours / source).angle().rad2deg().abs()[has_hue & ~is_core] < 3).all()


def awkward(height, width, seed):
    """Soft colours, scattered with black, white, greys, random and pure colours, and super-whites."""
    random, kind = noise(height, width, seed), (noise(height, width, seed + 1)[0] * 12).long()
    kinds = [
        0 * random,
        0 * random + 1,
        random[:1].expand(3, -1, -1),
        random,
        random.round() * random[0],
        1.09 * random,
    ]
    codes = scenery(height, width, seed)
    for index, values in enumerate(kinds):
        codes = torch.where(kind == index, values, codes)
    return codes


@each_quality
@pytest.mark.parametrize("model", ALL)
class TestEveryModel:
    @few
    @given(sides, sides, seeds, trims)
    def test_range_black_greys_and_hue(self, model, quality, height, width, seed, options):
        codes = awkward(height, width, seed)
        nits, tints_cores = convert(codes, model, quality, **options), loaded(model, quality).finds_lights
        assert_holds_for_each_pixel(codes, nits, options, " from " not in str(model), tints_cores)

    @settings(max_examples=2)
    @given(st.integers(4, 12), seeds)
    def test_noisy_bars_stay_black_and_leave_the_context_alone(self, model, quality, bar, seed):
        inner = 0.1 + 0.9 * scenery(32, 48, seed)
        boxed = pad(inner, (0, 0, bar, bar)).maximum((noise(32 + 2 * bar, 48, seed)[:1] * 2).round() / 255)
        nits = convert(boxed, model, quality)
        assert max(nits[:, :bar].max(), nits[:, -bar:].max()) < 0.005
        converter = Converter(Settings(), loaded(model, quality))
        torch.testing.assert_close(converter.analyse(boxed), converter.analyse(inner), atol=0, rtol=0)

    @few
    @given(sides, sides, st.tuples(*[st.floats(0.05, 1)] * 3))
    def test_edges_look_like_the_middle(self, model, quality, height, width, colour):
        nits = convert(torch.tensor(colour).view(3, 1, 1).repeat(1, height, width), model, quality)
        # Each pixel against the central one of the same phase: the published networks ripple every four.
        rows, columns = (torch.arange(side) % 4 + max(0, side // 8 - 1) * 4 for side in (height, width))
        torch.testing.assert_close(nits, nits[:, rows][:, :, columns], rtol=2e-3, atol=1e-3)

    @few
    @given(sides, sides, st.just(1.0) | st.floats(0.7, 1.09), st.floats(100, 400))
    def test_a_white_card_stays_near_white(self, model, quality, height, width, code, white):
        assert convert(torch.full((3, height, width), code), model, quality, white=white).max() <= 1.15 * white


@each_quality
@pytest.mark.parametrize("model", OURS)
class TestOurModels:
    @few
    @given(st.integers(64, 2500), st.booleans(), st.booleans())
    def test_a_grey_ramp_never_steps_down(self, model, quality, length, eight_bit, upright):
        ramp = torch.linspace(0, 1, length)
        codes = ((ramp * 255).round() / 255 if eight_bit else ramp).repeat(3, 8, 1)
        nits = convert(codes.mT.contiguous(), model, quality).mT if upright else convert(codes, model, quality)
        assert pq_encode(luminance(nits)).diff().min() > -1 / 4095

    @few
    @given(sides, sides, st.tuples(*[st.floats(0.02, 1)] * 3))
    def test_a_flat_field_stays_flat(self, model, quality, height, width, colour):
        nits = convert(torch.tensor(colour).view(3, 1, 1).repeat(1, height, width), model, quality)
        assert (nits.amax((1, 2)) <= 1.005 * nits.amin((1, 2))).all()


@given(seeds, trims, st.floats(0, 1))
def test_the_finish_stage_holds_for_a_model_that_returns_nonsense(seed, options, lift):
    codes = awkward(40, 40, seed)
    nonsense = direct_mapping(codes) * 3 * noise(40, 40, seed + 2) + 20 * noise(40, 40, seed + 3) - 2
    nonsense[:, 0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    assert_holds_for_each_pixel(
        codes, CpuBackend(None).finish(codes, nonsense, None, None, terms(lift, **options)), options
    )
