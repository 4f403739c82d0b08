"""`--method inverse`: from HDR that nitlift made, back to the SDR that it was made from."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor

from nitlift.backends.inversion import Inversion
from nitlift.backends.reference import Treatment
from nitlift.colour.transfer import BT1886_GAMMA, PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.kernels import native
from nitlift.models.origins import AUTO, origin_name
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.survey import surveyed_sample
from nitlift.quality.windows import row_bands
from nitlift.steps.finish import gamut_matrices
from nitlift.steps.option import flag_of
from nitlift.steps.wide_colour import narrowed

INVERSE = "inverse"
_BISECTIONS, _MOST_ROUNDS, _FULL_LIFT = 11, 5, 0.995


def is_inverse(method: str | Path) -> bool:
    return isinstance(method, str) and method.lower() == INVERSE


def inverse_settings(conversion: Settings) -> Settings:
    """What comes back is the debanded picture, which is within a code or two of the source."""
    if conversion.raw:
        raise InputError("raw output has no inverse")
    if origin_name(conversion.origin) == AUTO:
        raise InputError("the origin auto is found from the SDR: name the one that was found, or give the shot file")
    return replace(conversion, deband=False, device="cpu")


def inverse_converter(conversion: Settings) -> Converter:
    return Converter(inverse_settings(conversion))


def refuse_inverse_options(settings: Settings, **files: object) -> None:
    """Refuses the options of a conversion for any other method, which would ignore them."""
    changed = (name for name in OPTIONS if name != "device" and getattr(settings, name) != getattr(Settings, name))
    if name := next(chain(changed, (name for name, given in files.items() if given is not None)), None):
        raise InputError(f"{flag_of(name)} describes a conversion, so it is only for --method {INVERSE}")


def inverted(converter: Converter, nits: Tensor, look: Look | None = None, matte: Tensor | None = None) -> Tensor:
    """The SDR codes that the converter renders as these nits, clipped to 0..1. Without a look, it is a still."""
    nits = torch.clamp(nits.cpu(), 0, PQ_PEAK_NITS, out=native.empty(*nits.shape))
    if converter.settings.wide_colour:  # Newton's method would stall where that trim bends at the gamut's corners
        nits = _without_wide_colour(nits, converter.settings, matte)
        converter = converter.with_settings(replace(converter.settings, wide_colour=0.0))
    first = converter.treatment(look or _rough(converter, surveyed_sample(nits))[0], matte)

    def treatment_of(codes: Tensor) -> Treatment:
        return first if look else converter.treatment(converter.look_of_still(codes), matte)

    return Inversion.on(converter.cpu).exact(nits, treatment_of, first)


def rough_sample(converter: Converter, nits: Tensor) -> Tensor:
    """A quick guess at a sample of the SDR, near enough to find cuts and looks by, or to know a frame."""
    return _rough(converter, surveyed_sample(nits.cpu()).clamp(0, PQ_PEAK_NITS))[1]


def _without_wide_colour(nits: Tensor, settings: Settings, matte: Tensor | None) -> Tensor:
    held = torch.zeros_like(nits[:1]) if matte is None else matte.cpu()[None]
    amount, to_gamut = settings.wide_colour * settings.strength * (1 - held), gamut_matrices(settings.gamut)[0]
    bands = (narrowed(nits[:, rows], amount[:, rows], to_gamut, settings.peak) for rows in row_bands(nits))
    return torch.cat(list(bands), dim=1)


def _rough(converter: Converter, sample_nits: Tensor) -> tuple[Look, Tensor]:
    """A still's look and codes. Its lift follows from its SDR and that from the lift, so it is bisected."""
    inversion = Inversion.on(converter.cpu)
    look = converter.look_of_still((sample_nits / converter.settings.white).clamp(0, 1) ** (1 / BT1886_GAMMA))
    low, high, lift = 0.0, 1.0, 1.0
    maps = inversion.seeming_maps(sample_nits, converter.treatment(replace(look, lift=lift), None))
    for rounds in range(1, _BISECTIONS + 1):  # in a nearly white picture, a tenth of a code moves the answer far
        treatment = converter.treatment(replace(look, lift=lift), None)
        codes = inversion.rough(sample_nits, treatment, maps, min(rounds, _MOST_ROUNDS)).clamp_max(1)
        look = converter.look_of_still(codes)
        if look.lift > _FULL_LIFT and lift == 1:
            return look, codes
        low, high = (lift, high) if look.lift > lift else (low, lift)
        lift = (low + high) / 2
    return replace(look, lift=lift), codes
