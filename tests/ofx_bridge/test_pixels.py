"""Pixels and values, from the host to a node and back."""

import colour
import numpy as np
import pytest
import torch

import nitlift
from nitlift.nodes import all_nodes
from tests.ofx_bridge.support import DOWN, STUDIO, UP, interleaved, position, pq_of
from tests.support import noise, scenery

CODES = scenery(21, 34)
FRAME = interleaved(CODES)


def rendered(host, node, frames, *, values=None, render=None, **layout):
    instance = host.create(node, **(values or {}))
    host.connect(instance, frames, **layout)
    result = host.render(instance, **(render or {}))
    assert result.ok, host.messages
    return result.pixels


def test_every_node_is_described_in_both_contexts(host):
    assert set(host.nodes) == {*all_nodes(), STUDIO}
    for node in all_nodes().values():
        for context in ("Filter", "General"):
            described = host.describe(node.id, context)
            assert described["/OfxPropLongLabel"] == [node.label]
            assert all(described[f"{parameter.name}/OfxParamPropHint"][0] for parameter in node.parameters)
    described = host.describe(UP)
    assert described["peak/OfxPropLabel"] == ["Peak (nits)"]
    assert described["shadows/OfxParamPropParent"] == ["group_look"]
    assert (described["peak/OfxParamPropMax"], described["Matte/OfxImageClipPropOptional"]) == (["10000"], ["1"])


def test_an_editors_controls_come_first_and_the_rest_start_closed(host):
    described = host.describe(UP)
    controls = described["Controls/OfxParamPropPageChild"]
    first = [name for name in controls if f"{name}/OfxParamPropParent" not in described and "group_" not in name]
    assert first == controls[:7] == ["setup", "check_setup", "view", "white", "peak", "lights", "highlights"]
    assert {described[f"{name}/OfxParamPropGroupOpen"][0] for name in controls if "group_" in name} == {"0"}
    assert host.describe("org.nitlift.waveform")["group_scope/OfxParamPropGroupOpen"] == ["1"]


def test_every_node_renders_with_its_defaults(host):
    for node in all_nodes().values():
        np.testing.assert_allclose(rendered(host, node.id, FRAME)[..., :3], node(CODES).permute(1, 2, 0), atol=1e-5)


def test_white_lands_at_203_nits(host):
    pixels = rendered(host, UP, np.ones((1, 4, 4, 3), np.float32), values={"model": position(UP, "model", "bt2408")})
    np.testing.assert_allclose(pixels, colour.models.eotf_inverse_ST2084(203), atol=1e-5)


@pytest.mark.parametrize("components", [3, 4])
@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float16", 1), ("float32", 1)])
def test_each_depth_converts_to_within_its_step(host, dtype, white, components):
    frames = (interleaved(CODES, alpha=noise(21, 34)[:1]) * white)[..., :components].astype(dtype, order="C")
    want = pq_of(nitlift.convert(frames[0, ..., :3].astype(np.float32) / white, quality="draft"))
    pixels = rendered(host, UP, frames, render={"draft": True})
    assert np.abs(pixels[..., :3] / white - want).max() < 2e-5 + (0.5 / white if white > 1 else np.finfo(dtype).eps / 4)
    assert np.array_equal(pixels[..., 3:], frames[0, ..., 3:])


def test_every_half_float_is_read_and_rounded_as_numpy_does(host):
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    frames = np.repeat(halves[np.isfinite(halves)], 3).reshape(1, -1, 64, 3)
    for gain in (1, 0.3, -1.5):
        want = (frames[0].astype(np.float32) * np.float32(gain)).clip(-65504, 65504).astype(np.float16)
        assert np.array_equal(rendered(host, STUDIO, frames, values={"gain": gain}), want)


def test_a_frame_large_enough_for_threads_arrives_whole(host):
    frames = interleaved(noise(701, 1003))
    assert np.array_equal(rendered(host, STUDIO, frames), frames[0])


def test_premultiplied_colour_is_converted_straight_and_glows_survive(host):
    alpha = (noise(21, 34)[:1] * 1.3 - 0.2).clamp(0, 1)
    weight = torch.where(alpha > 0, alpha, 1)
    straight = rendered(host, DOWN, interleaved(CODES, alpha=alpha))
    want = straight[..., :3] * weight[0, ..., None].numpy()
    frames = interleaved(CODES * weight, alpha=alpha)
    np.testing.assert_allclose(rendered(host, DOWN, frames, premultiplied=True)[..., :3], want, atol=2e-3)
    np.testing.assert_allclose(rendered(host, DOWN, frames, values={"alpha_mode": 1})[..., :3], want, atol=2e-3)
    told = rendered(host, DOWN, interleaved(CODES, alpha=alpha), values={"alpha_mode": 2}, premultiplied=True)
    assert np.array_equal(told, straight)


def test_a_window_is_that_part_of_the_whole_and_nothing_else_is_written(host):
    whole = rendered(host, UP, FRAME)
    part = rendered(host, UP, FRAME, origin=(-7, 100), render={"window": (-2, 103, 10, 111)})
    inside = np.s_[21 - 11 : 21 - 3, 5:17]
    assert np.array_equal(part[inside], whole[inside])
    part[inside] = 0
    assert not part.any()


@pytest.mark.parametrize("components", [1, 3, 4])
def test_a_matte_of_other_bounds_holds_its_pixels_at_direct_mapping(host, components):
    matte = np.zeros((21, 34), np.float32)
    matte[:6, 30:] = 1
    patch = np.ones((1, 10, 12, components), np.float32)
    patch[:, 0] = 0  # outside the picture, and so that alpha is not opaque
    instance = host.create(UP, model=position(UP, "model", "bt2446a"))  # which moves mid-tones too
    host.connect(instance, FRAME)
    host.connect(instance, patch, "Matte", origin=(30, 15))
    want = pq_of(nitlift.convert(FRAME[0, ..., :3], matte=matte, model="bt2446a"))
    assert np.abs(want - pq_of(nitlift.convert(FRAME[0, ..., :3], model="bt2446a"))).max() > 1e-3
    np.testing.assert_allclose(host.render(instance).pixels[..., :3], want, atol=2e-5)


@pytest.mark.parametrize(("alphas", "held"), [([0.5, 1, 1], 1), ([1] * 39 + [0], 1), ([1, 1, 1], 0)])
def test_a_solid_alpha_is_a_matte_if_it_fades_elsewhere_in_the_clip(host, alphas, held):
    mattes = np.zeros((len(alphas), *FRAME.shape[1:3], 4), np.float32)
    mattes[..., 3] = np.reshape(alphas, (-1, 1, 1))
    instance = host.create(UP, model=position(UP, "model", "bt2446a"), steady=0)
    host.connect(instance, FRAME.repeat(len(alphas), 0))
    host.connect(instance, mattes, "Matte")
    want = pq_of(nitlift.convert(FRAME[0, ..., :3], matte=np.full(FRAME.shape[1:3], held), model="bt2446a"))
    np.testing.assert_allclose(host.render(instance, time=1).pixels[..., :3], want, atol=2e-5)
    assert host.render(instance, time=1).fetches == 0


def test_values_are_animated_and_belong_to_their_instance(host):
    fading, fixed = host.create(UP, white={0: 100, 4: 300}, steady=0), host.create(UP, "Filter", peak=400, steady=0)
    for instance in (fading, fixed):
        host.connect(instance, FRAME.repeat(5, 0))
    results = host.render_all([(fading, 3), (fixed, 3), (fading, 0), (fading, 1)], threads=4)
    for result, options in zip(results, [{"white": 250}, {"peak": 400}, {"white": 100}, {"white": 150}], strict=True):
        want = pq_of(nitlift.convert(FRAME[0, ..., :3], **options))
        np.testing.assert_allclose(result.pixels[..., :3], want, atol=2e-5)
        assert result.fetches == 0


def test_nan_and_infinity_are_repaired(host):
    frames = FRAME.copy()
    frames[0, 3, 4], frames[0, 9, 9, 1] = np.nan, np.inf
    assert np.isfinite(rendered(host, UP, frames, premultiplied=True)[..., :3]).all()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("width", [1028, 1031])
def test_large_frames_which_bypass_the_cache_come_back_whole(host, dtype, width):
    frames = np.random.default_rng(0).integers(0, 256, (1, 520, width, 4)).astype(dtype)
    instance = host.create(STUDIO)
    host.connect(instance, frames)
    assert np.array_equal(host.render(instance).pixels, frames[0])
    host.destroy(instance)
