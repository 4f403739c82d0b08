"""The waveforms, the vectorscope, the overlays' keys and the readout, as frames of SDR codes with their own labels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709, BT2020, P3_D65
from nitlift.colour.transfer import pq_encode
from nitlift.kernels import native
from nitlift.media.light_levels import LightMeter
from nitlift.quality.metric_catalogue import HDR_METRICS
from nitlift.quality.metrics import hdr_statistics
from nitlift.quality.scopes import densities, overlays
from nitlift.quality.scopes.lettering import burn_in, lettered, lettered_to_fit, text_size

_TRACE = torch.tensor([0.55, 1.0, 0.6]).view(3, 1, 1)
_MAX_WAVEFORM_CELLS = (540, 960)
_MAX_VECTOR_CELLS = 540
_VECTOR_SAMPLES = 200_000
_OUTLINES = {"BT.709": (BT709, 0.75), "P3": (P3_D65, 0.55), "BT.2020": (BT2020, 0.4)}


def waveform(nits: Tensor, white_nits: float, frame_size: tuple[int, int] | None = None) -> Tensor:
    """`frame_size` is a height and a width, if not the picture's own."""
    height, width = frame_size or nits.shape[1:]
    cells = min(height, _MAX_WAVEFORM_CELLS[0]), min(width, nits.shape[2], _MAX_WAVEFORM_CELLS[1])
    return _with_graticule(_traced(densities.waveform_density(nits, *cells), height, width), white_nits)


def parade(nits: Tensor, white_nits: float) -> Tensor:
    _, height, width = nits.shape
    cells = min(height, _MAX_WAVEFORM_CELLS[0]), max(1, min(width, _MAX_WAVEFORM_CELLS[1]) // 3)
    inks = torch.tensor(densities.PARADE_COLOURS).T[:, None, torch.arange(width) * 3 // width]
    return _with_graticule(_traced(densities.parade_density(nits, *cells), height, width, inks), white_nits)


def vectorscope(nits: Tensor, zoom: float = 1.0) -> Tensor:
    _, height, width = nits.shape
    side, limit, size = min(height, width), densities.CHROMA_LIMIT / zoom, text_size(height)
    density = densities.vector_density(densities.thinned(nits, _VECTOR_SAMPLES), min(side, _MAX_VECTOR_CELLS), limit)
    square = _traced(density, side, side)
    square[:, side // 2].clamp_min_(0.25)
    square[:, :, side // 2].clamp_min_(0.25)
    for line, (name, (primaries, ink)) in enumerate(_OUTLINES.items()):
        outline = densities.gamut_outline(primaries, side)
        across, up = ((outline[:, outline.abs().amax(0) < limit] / limit + 1) * side / 2).long().clamp_max(side - 1)
        square[:, side - 1 - up, across] = ink
        burn_in(square, lettered([name], size), (line + 1) * size * 5 // 4, size, ink)
        if primaries == BT709:
            for letter, (ct, cp) in zip("RYGCBM", (outline[:, ::side] / limit).T.tolist(), strict=False):
                if max(abs(ct), abs(cp)) < 1:
                    burn_in(square, lettered([letter], size), int(side * (1 - cp) / 2), int(side * (1 + ct) / 2))
    burn_in(square, lettered([f" Cp {limit:+.2f}"], size), 0, side // 2, 0.8)
    label = lettered([f"Ct {limit:+.2f} "], size)
    burn_in(square, label, side // 2, side - label.shape[1], 0.8)
    codes = native.empty(3, height, width).zero_()
    codes.narrow(1, (height - side) // 2, side).narrow(2, (width - side) // 2, side).copy_(square)
    return codes


def with_heat_key(codes: Tensor, white_nits: float) -> Tensor:
    labels = [f"{white_nits / 10:.0f} nits", f"{white_nits:.0f}", f"{10 * white_nits:.0f}"]
    return _with_key(codes, lambda at: overlays.heat_colour(white_nits * 10 ** (2 * at - 1), white_nits), labels)


def with_gamut_key(codes: Tensor) -> Tensor:
    return _with_key(codes, lambda at: overlays.distance_colour(at**2), ["BT.709", "0.25", "1"])


def with_gain_key(codes: Tensor) -> Tensor:
    top = overlays.GAIN_MAP_STOPS
    return _with_key(codes, lambda at: overlays.gain_colour(top * at), ["0 stops", f"+{top / 2:g}", f"+{top:g}"])


def readout(nits: Tensor) -> Tensor:
    """The frame's no-reference metrics, as the coverage of a block of text."""
    (statistics, brightest_nits), meter = hdr_statistics(nits), LightMeter()
    meter.add(brightest_nits)
    values = statistics | {"MaxCLL": meter.levels.max_cll, "MaxFALL": meter.levels.max_fall}
    lines = [
        f" {name:8}{metric.show(values[name]):>9} {metric.unit:5}"
        for name, metric in HDR_METRICS.items()
        if name in values
    ]
    return lettered_to_fit(lines, text_size(nits.shape[1]), *nits.shape[1:])


def _traced(density: Tensor, height: int, width: int, ink: Tensor = _TRACE) -> Tensor:
    plane = functional.interpolate(density[None, None], (height, width), mode="nearest-exact")[0]
    return torch.mul(plane, ink, out=native.empty(3, height, width))


def _with_graticule(codes: Tensor, white_nits: float) -> Tensor:
    height, size = codes.shape[1], text_size(codes.shape[1])
    for level in densities.waveform_ticks_nits(white_nits):
        row, is_white = int(height * (1 - float(pq_encode(torch.tensor(float(level)))))), level == white_nits
        label = f"{level:.4g} nit{'s' * (level != 1)}{': white' * is_white}"
        codes[:, row].clamp_min_(0.75 if is_white else 0.3)
        burn_in(codes, lettered([label], size), row + 1, size // 2, ink=0.8, backing=0.4)
    return codes


def _with_key(codes: Tensor, colour_at: Callable[[Tensor], Tensor], labels: list[str]) -> Tensor:
    """A colour bar in the bottom left corner, labelled at its ends and middle, if there is room."""
    size = text_size(codes.shape[1])
    text = lettered([f"{labels[0]:<10}{labels[1]:^10}{labels[2]:>10}"], size)
    top, length = codes.shape[1] - 2 * size - len(text), text.shape[1]
    if top > 0 and size + length < codes.shape[2]:
        codes[:, top : top + size, size : size + length] = colour_at(torch.linspace(0, 1, length)[None])
        burn_in(codes, text, top + size, size, backing=0.0)
    return codes
