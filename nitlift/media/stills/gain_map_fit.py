"""Makes the map of a gain-map JPEG: in colour, at the picture's size, and as fine as there is room for.

Gains are taken against the SDR as viewers will decode it, which for an untagged source is not how it was converted.
"""

import io
import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import BT2020, between, transform
from nitlift.colour.sdr import SdrSpace
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.kernels.bands import in_bands
from nitlift.media.stills.flat import as_stored, normalise, upright
from nitlift.media.stills.gain_map import GAIN_MAPPED, GainMapRecipe
from nitlift.media.stills.library import Samples

DENOMINATOR = 1 << 16
"""Of every number that describes the map."""

_MAX_MEAN_ITP = 1.45
_QUANTISERS = [1.5 * 1.12**step for step in range(36)]
_LEAST_STOPS = 1 / 16  # readers divide by the headroom
_JUDGED_PIXELS = 1 << 18
_TILE_PIXELS = 32  # whole blocks of a JPEG

Describe = Callable[[GainMapRecipe, float], bytes]
"""Given the HDR's headroom in stops too, the segments of the map's header."""


class Renditions(NamedTuple):
    """Both pictures are upright."""

    sdr_space: SdrSpace
    sdr_codes: Tensor
    hdr_signal: Tensor
    orientation: int


class _Form(NamedTuple):
    offset: float
    halves_chroma: bool = False
    uses_base_primaries: bool = True


class _Map(NamedTuple):
    error_itp: float
    image: bytes
    form: _Form
    quantiser_stops: float

    def flaws(self, room_bytes: float) -> tuple[bool, bool]:
        return self.error_itp > _MAX_MEAN_ITP, len(self.image) > room_bytes


# For most pictures, for bright and busy ones, and for those with much pure black.
_FORMS = _Form(1 / 512), _Form(1 / 128, halves_chroma=True), _Form(1 / 8192)
# For colour outside the SDR's gamut. Only readers of ISO 21496-1 follow it exactly, so it has to be much the better.
_WIDE_FORM, _WIDE_ERROR_SHARE = _Form(1 / 512, uses_base_primaries=False), 0.8


def fitted_map(renditions: Renditions, room_bytes: float, describe: Describe) -> bytes:
    """It takes more than the room only where it would otherwise stray from the HDR.

    Trials are slow, so a large picture's form is chosen on a sample, and its search starts from the sample's answer.
    """
    space, codes, signal, _ = renditions
    if (step := min(math.isqrt(codes[0].numel() // _JUDGED_PIXELS), min(codes.shape[1:]) // _TILE_PIXELS)) > 1:
        sample = Renditions(space, _tiles(codes, step), _tiles(signal, step), 1)
        sample_bytes = room_bytes * sample.sdr_codes.numel() / codes.numel()
        guess = _best(sample, sample_bytes, lambda recipe, headroom_stops: b"")
        fit = _fitted(renditions, guess.form, room_bytes, describe, guess.quantiser_stops)
        if fit.flaws(room_bytes) <= guess.flaws(sample_bytes):
            return fit.image
    return _best(renditions, room_bytes, describe).image


def _tiles(picture: Tensor, step: int) -> Tensor:
    """Every `step`th tile each way, side by side."""
    rows, columns = (torch.arange(side) for side in picture.shape[1:])
    rows, columns = (line[line // _TILE_PIXELS % step == step // 2] for line in (rows, columns))
    return picture[:, rows[:, None], columns]


def _best(renditions: Renditions, room_bytes: float, describe: Describe) -> _Map:
    tried = []
    for form in _FORMS:
        tried.append(fit := _fitted(renditions, form, room_bytes, describe))
        if not any(fit.flaws(room_bytes)):
            return fit
    best = min(tried, key=lambda fit: (max(fit.error_itp, _MAX_MEAN_ITP), len(fit.image)))
    if best.error_itp <= _MAX_MEAN_ITP:
        return best
    wide = _fitted(renditions, _WIDE_FORM, room_bytes, describe)
    return wide if wide.error_itp < _WIDE_ERROR_SHARE * best.error_itp else best


def _fitted(
    renditions: Renditions, form: _Form, room_bytes: float, describe: Describe, likely_stops: float | None = None
) -> _Map:
    """The finest that fits the room; or if that one strays, the coarsest that does not."""
    space, codes, signal, orientation = renditions
    primaries = space.primaries if form.uses_base_primaries else BT2020
    from_nits = between(BT2020, primaries) / REFERENCE_WHITE_NITS

    def sdr_light(part: Tensor) -> Tensor:
        return transform(between(space.primaries, primaries), space.to_linear(part)).clamp_min_(0)

    light = in_bands(lambda band: transform(from_nits, GAIN_MAPPED.decode(band)).nan_to_num_().clamp_min_(0), signal)
    headroom_stops = _exact(math.log2(max(float(light.max()), 2**_LEAST_STOPS)))
    stops = light.add_(form.offset).div_(in_bands(sdr_light, codes).add_(form.offset)).log2_()
    least = _exact(float(stops.min()))
    most = _exact(max(float(stops.max()), least + _LEAST_STOPS))
    recipe = GainMapRecipe(((least, most, 1, form.offset, form.offset),), form.uses_base_primaries)
    pixels = stops.sub_(least).mul_(255 / (most - least)).round_().clamp_(0, 255).byte().permute(1, 2, 0).numpy()
    stored, step = (
        np.ascontiguousarray(as_stored(pixels, orientation)),
        1 + math.isqrt(pixels.size // 3 // _JUDGED_PIXELS),
    )

    @cache
    def encoded(index: int) -> bytes:
        return _encoded(stored, _QUANTISERS[index], form.halves_chroma, describe(recipe, headroom_stops))

    @cache
    def error_itp(index: int) -> float:
        gains = normalise(upright(decoded(encoded(index)), orientation)[::step, ::step], 3, 8, is_narrow=False)
        nits = transform(np.linalg.inv(from_nits), recipe.apply(sdr_light(codes[:, ::step, ::step]), gains))
        return float(delta_e_itp(nits, GAIN_MAPPED.decode(signal[:, ::step, ::step])).mean())

    def fits(index: int) -> bool:
        return index == len(_QUANTISERS) - 1 or len(encoded(index)) <= room_bytes

    def is_coarse_enough(index: int) -> bool:
        return fits(index) or error_itp(index + 1) > _MAX_MEAN_ITP

    if likely_stops:
        index = bisect_left(_QUANTISERS[:-1], likely_stops / (most - least))
        while not is_coarse_enough(index):
            index += 1
        while index and is_coarse_enough(index - 1):
            index -= 1
    elif error_itp(index := bisect_left(range(len(_QUANTISERS)), True, key=fits)) > _MAX_MEAN_ITP:
        index = max(0, bisect_left(range(index), _MAX_MEAN_ITP, key=error_itp) - 1)
    return _Map(error_itp(index), encoded(index), form, _QUANTISERS[index] * (most - least))


def _encoded(pixels: Samples, quantiser: float, halves_chroma: bool, segments: bytes) -> bytes:
    from PIL import Image

    # JPEG's own tables give up fine detail, which in a map is the texture of highlights and shadows.
    frequencies = np.add.outer(np.arange(8), np.arange(8)).ravel()
    steps = quantiser * np.outer([1, 0.5 if halves_chroma else 1], 0.3 + 0.12 * frequencies)
    tables, sampling = steps.round().clip(1, 255).astype(int).tolist(), "4:2:0" if halves_chroma else "4:4:4"
    picture = Image.fromarray(pixels)

    def saved(optimize: bool) -> bytes:
        picture.save(
            file := io.BytesIO(), "JPEG", qtables=tables, subsampling=sampling, optimize=optimize, extra=segments
        )
        return file.getvalue()

    plain = saved(optimize=False)  # Pillow fails to optimise a file that outgrows its buffer, of a byte or two a pixel
    return saved(optimize=True) if len(plain) < picture.width * picture.height else plain


def decoded(image: bytes) -> Samples:
    from PIL.JpegImagePlugin import JpegImageFile

    return np.asarray(JpegImageFile(io.BytesIO(image)))


def _exact(value: float) -> float:
    return round(value * DENOMINATOR) / DENOMINATOR
