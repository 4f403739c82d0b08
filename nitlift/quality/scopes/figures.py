"""Each scope as a plot, with labelled axes and a legend."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from torch import Tensor

from nitlift.colour.lut import grid_codes
from nitlift.colour.primaries import BT709, BT2020, D65, P3_D65, luminance
from nitlift.colour.sdr import monitor_preview
from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.quality.metrics import hdr_statistics
from nitlift.quality.scopes import densities, overlays
from nitlift.quality.scopes.canvas import label_in_nits
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import Degradation

# CIE 1931 2° xy, by wavelength in nm
SPECTRAL_LOCUS = {
    380: (0.1741, 0.0050),
    440: (0.1644, 0.0109),
    450: (0.1566, 0.0177),
    460: (0.1440, 0.0297),
    470: (0.1241, 0.0578),
    475: (0.1096, 0.0868),
    480: (0.0913, 0.1327),
    485: (0.0687, 0.2007),
    490: (0.0454, 0.2950),
    495: (0.0235, 0.4127),
    500: (0.0082, 0.5384),
    505: (0.0039, 0.6548),
    510: (0.0139, 0.7502),
    515: (0.0389, 0.8120),
    520: (0.0743, 0.8338),
    525: (0.1142, 0.8262),
    530: (0.1547, 0.8059),
    540: (0.2296, 0.7543),
    550: (0.3016, 0.6923),
    560: (0.3731, 0.6245),
    580: (0.5125, 0.4866),
    600: (0.6270, 0.3725),
    620: (0.6915, 0.3083),
    700: (0.7347, 0.2653),
}
_GAMUTS = {"BT.709": (BT709, "#4fc3f7"), "P3-D65": (P3_D65, "#81c784"), "BT.2020": (BT2020, "#ffb74d")}
_DENSITY_CELLS = 400
_YXY_POINTS = 12_000
_CUBE_SIZE = 17


def preview(figure: Figure, nits: Tensor, white_nits: float) -> None:
    _with_level_key(figure, monitor_preview, nits, white_nits)


def heat_map(figure: Figure, nits: Tensor, white_nits: float) -> None:
    _with_level_key(figure, lambda light: overlays.heat_map(light, white_nits), nits, white_nits)


def _with_level_key(figure: Figure, draw: Callable[[Tensor], Tensor], nits: Tensor, white_nits: float) -> None:
    """The picture, beside a bar that shows how each level of grey is drawn."""
    axes = _picture(figure, draw(nits))
    levels = white_nits * torch.logspace(-2, 1, 768)
    colours = ListedColormap(draw(levels.repeat(3, 1, 1))[:, 0].T.clamp(0, 1).numpy())
    norm = LogNorm(white_nits / 100, 10 * white_nits)
    bar = figure.colorbar(ScalarMappable(norm, colours), ax=axes, label="luminance (nits)", extend="max")
    ticks = [level for level in densities.waveform_ticks_nits(white_nits) if 0 <= norm(level) <= 1]
    bar.set_ticks(ticks, labels=[f"{level:g}{' (white)' * (level == white_nits)}" for level in ticks])


def gamut_map(figure: Figure, nits: Tensor, white_nits: float) -> None:
    axes = _picture(figure, overlays.gamut_map(nits))
    label = "distance outside BT.709 (1 is BT.2020's furthest; grey is inside)"
    figure.colorbar(ScalarMappable(PowerNorm(0.5, 0, 1), "turbo"), ax=axes, label=label, ticks=[0, 0.01, 0.1, 0.5, 1])


def highlight_zebra(figure: Figure, nits: Tensor, white_nits: float) -> None:
    _picture(figure, overlays.highlight_zebra(nits, white_nits))
    share = float((luminance(nits) > white_nits).float().mean())
    _stripe_key(figure, overlays.HIGHLIGHT_STRIPE, f"over white, {white_nits:g} nits: {share:.2%}")


def wide_gamut_zebra(figure: Figure, nits: Tensor, white_nits: float) -> None:
    _picture(figure, overlays.wide_gamut_zebra(nits))
    _stripe_key(figure, overlays.WIDE_GAMUT_STRIPE, f"outside BT.709: {hdr_statistics(nits)[0]['FWGP']:.2%} (FWGP)")


def waveform(figure: Figure, nits: Tensor, white_nits: float) -> None:
    width = nits.shape[2]
    density = densities.waveform_density(nits, _DENSITY_CELLS, min(width, 2 * _DENSITY_CELLS))
    axes = _density(figure, density, (0, width, 0, 1), "column (pixels)", "luminance (nits, on the PQ scale)")
    _mark_levels(figure, axes, white_nits)


def parade(figure: Figure, nits: Tensor, white_nits: float) -> None:
    columns = min(nits.shape[2], _DENSITY_CELLS)
    inks = torch.tensor(densities.PARADE_COLOURS).repeat_interleave(columns, 0)
    axes = figure.add_subplot(xlabel="BT.2020 channel, by column", ylabel="nits, on the PQ scale")
    axes.imshow(
        (densities.parade_density(nits, _DENSITY_CELLS, columns)[..., None] * inks).numpy(), extent=(0, 3, 0, 1)
    )
    axes.set_xticks([0.5, 1.5, 2.5], ["red", "green", "blue"])
    _mark_levels(figure, axes, white_nits)


def vectorscope(figure: Figure, nits: Tensor, white_nits: float) -> None:
    extent = (-densities.CHROMA_LIMIT, densities.CHROMA_LIMIT) * 2
    density = densities.vector_density(nits, _DENSITY_CELLS)
    axes = _density(figure, density, extent, "Ct (yellow to blue)", "Cp (green to red)")
    axes.grid(alpha=0.5)
    for name, (primaries, colour) in _GAMUTS.items():
        axes.plot(*densities.gamut_outline(primaries, 32).numpy(), c=colour, lw=0.8, label=f"{name} at 100 nits")
    for letter, point in zip("RYGCBM", densities.gamut_outline(BT2020, 1).T.tolist(), strict=False):
        axes.annotate(letter, (1.07 * point[0], 1.07 * point[1]), ha="center", va="center")
    axes.legend(loc="upper right")


def chromaticity(figure: Figure, nits: Tensor, white_nits: float) -> None:
    density = densities.xy_density(nits, _DENSITY_CELLS)
    axes = _density(figure, density, (0, densities.XY_LIMIT) * 2, "CIE 1931 x", "CIE 1931 y")
    _outline_gamuts(axes)
    for wavelength in (480, 500, 520, 560, 600, 700):
        axes.annotate(f"{wavelength} nm", SPECTRAL_LOCUS[wavelength], (4, 3), textcoords="offset points", size=7)


def yxy(figure: Figure, nits: Tensor, white_nits: float) -> None:
    sample = densities.thinned(nits, _YXY_POINTS).clamp_min(0).flatten(1)[:, None]
    sample = sample[..., luminance(sample)[0, 0] > 0.01]
    x, y, y_nits = densities.chromaticities(sample)
    colours = overlays.preview(100 * sample / sample.amax(0)).clamp(0, 1) if len(x) else sample
    axes = _cloud(figure, torch.stack([x, y, pq_encode(y_nits)]), colours[:, 0], "pixels, in their own hue")
    axes.set(xlim=(0, 0.8), ylim=(0, 0.9), xlabel="CIE 1931 x", ylabel="CIE 1931 y", zlabel="Y (nits, PQ scale)")
    label_in_nits(axes.zaxis)
    _outline_gamuts(axes)


def lut_cube(figure: Figure, method: Degradation) -> None:
    grid = pq_decode(grid_codes(_CUBE_SIZE) * pq_encode(torch.tensor(MASTER_PEAK_NITS)))
    codes = method.to_sdr(grid).flatten(1)
    label = (
        f"{_CUBE_SIZE}³ PQ codes up to 1000 nits; {float((codes.amax(0) > 0.999).float().mean()):.0%} clip at the top"
    )
    axes = _cloud(figure, codes, codes, label)
    greys = codes[:, :: _CUBE_SIZE**2 + _CUBE_SIZE + 1]
    axes.plot(*greys.numpy(), "o-", c="white", lw=1, ms=3, label="its greys")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="SDR R'", ylabel="SDR G'", zlabel="SDR B'")
    axes.legend(loc="upper left")


def _picture(figure: Figure, codes: Tensor) -> Axes:
    axes = figure.add_subplot(xlabel="column (pixels)", ylabel="row (pixels)")
    axes.imshow((255 * codes.clamp(0, 1)).round().byte().permute(1, 2, 0).numpy())
    return axes


def _mark_levels(figure: Figure, axes: Axes, white_nits: float) -> None:
    axes.set_aspect("auto")
    label_in_nits(axes.yaxis, (0, *densities.waveform_ticks_nits(white_nits), 10000))
    for level, name, colour in (
        (white_nits, "reference white", "#ffffff"),
        (MASTER_PEAK_NITS, "usual peak", "#81c784"),
    ):
        axes.axhline(float(pq_encode(torch.tensor(float(level)))), c=colour, lw=0.7, label=f"{level:g} nits: {name}")
    figure.legend(loc="outside lower center", ncols=2)


def _stripe_key(figure: Figure, colour: tuple[float, float, float], label: str) -> None:
    figure.legend(handles=[Patch(fc="grey", ec=colour, hatch="////", label=label)], loc="outside lower center")


def _density(figure: Figure, density: Tensor, extent: Any, xlabel: str, ylabel: str) -> Axes:
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    image = axes.imshow(density.numpy(), "inferno", Normalize(0, 1), extent=extent, interpolation="antialiased")
    figure.colorbar(image, ax=axes, label="pixels (log scale)").set_ticks([0, 0.2, 1], labels=["none", "one", "many"])
    return axes


def _cloud(figure: Figure, points: Tensor, colours: Tensor, label: str) -> Any:
    axes: Any = figure.add_subplot(projection="3d", zlim=(0, 1), facecolor="none")
    axes.scatter(*points.numpy(), c=colours.T.numpy(), s=4, lw=0, depthshade=False, label=label)
    axes.view_init(22, -62)
    axes.set_box_aspect(None, zoom=0.92)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_pane_color((0.2, 0.2, 0.22))
    return axes


def _outline_gamuts(axes: Axes) -> None:
    locus = list(SPECTRAL_LOCUS.values())
    axes.plot(*np.array([*locus, locus[0]]).T, c="white", lw=0.8, label="spectral locus")
    for name, (primaries, colour) in _GAMUTS.items():
        axes.plot(*np.array([*primaries[:3], primaries.red]).T, c=colour, lw=0.8, label=name)
    axes.plot([D65[0]], [D65[1]], "+", c="#4fc3f7", label="D65")
    axes.legend(loc="upper right")


WIDE_INCHES, SQUARE_INCHES = (10.0, 6.0), (7.5, 6.5)
OF_PICTURES: dict[str, tuple[Callable[[Figure, Tensor, float], None], tuple[float, float]]] = {
    "preview": (preview, WIDE_INCHES),
    "heatmap": (heat_map, WIDE_INCHES),
    "zebra": (highlight_zebra, WIDE_INCHES),
    "zebra-gamut": (wide_gamut_zebra, WIDE_INCHES),
    "gamut": (gamut_map, WIDE_INCHES),
    "waveform": (waveform, WIDE_INCHES),
    "parade": (parade, WIDE_INCHES),
    "vectorscope": (vectorscope, SQUARE_INCHES),
    "chromaticity": (chromaticity, SQUARE_INCHES),
    "yxy": (yxy, SQUARE_INCHES),
}
