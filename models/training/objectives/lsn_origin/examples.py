"""Examples for the bright branch: a patch's cues, and the stops that its master has over the curve."""

from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.models.architectures.lsn_origin.bright import MOST_STOPS
from nitlift.models.architectures.lsn_origin.curve import Curve
from nitlift.models.cues import PATCH_FILTER_PIXELS, cues_of, reduced, share_of_stops
from nitlift.models.training.drawn_graphics import Canvas
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.sampling import Sampler, seeded_generator
from nitlift.tonemap.jpeg import jpeg, to_8_bits

_SCALES = (1.0, 1.25, 1.25, 1.5, 1.5, 2.0, 2.0, 2.5)  # of a patch over the working size
_MOST_SHIFT_PIXELS = 9
_CARTOON_SHARE = 0.3  # of the examples with graphics
_BARS_SHARE = 0.08


class Example(NamedTuple):
    cues: Tensor
    next_cues: Tensor
    """Of the next frame: moved by `shift`, with other grain and compression."""
    shift: Tensor
    """Across and down, as shares of the side."""
    stops: Tensor
    """This and the rest are at the size of the branch's output."""
    weight: Tensor
    """How far `stops` bears on the picture."""
    drawn: Tensor
    """How much is a graphic that is near clipping."""


@torch.no_grad()
def example(curve: Curve, sampler: Sampler, stage: Stage, index: int) -> Example:
    random = sampler.random("example", index)
    scale = random.choice(_SCALES)
    side, margin = round(stage.patch_pixels * scale), round(_MOST_SHIFT_PIXELS * scale)
    has_graphics = random.random() < stage.title_share
    is_cartoon = has_graphics and random.random() < _CARTOON_SHARE
    if is_cartoon:
        codes = nits = torch.zeros(3, side + margin, side + margin)
    else:
        codes, nits = _photographed(sampler, stage, index, side + margin, scale, has_graphics, random)
    canvas = Canvas(codes, scale, sampler.corpus.titles, random)
    if has_graphics:
        canvas.cover() if is_cartoon else canvas.add_titles()
    if random.random() < _BARS_SHARE:
        canvas.codes = canvas.codes * (torch.arange(side + margin) > random.uniform(0.1, 0.4) * side)[:, None]

    def to_size(planes: Tensor, pixels: int) -> Tensor:
        return reduced(planes, torch.tensor([side, side]), torch.tensor([pixels, pixels]), PATCH_FILTER_PIXELS)

    down, across = (round(margin * random.random() ** 2) for _ in range(2))
    grain_codes, quality = _delivery(sampler.synthesis, random)
    frames = (canvas.codes[:, top : top + side, left : left + side] for top, left in ((0, 0), (down, across)))
    cues = [to_size(cues_of(_delivered(frame, grain_codes, quality, random)), stage.patch_pixels) for frame in frames]

    few = ..., slice(side), slice(side)
    share, is_photo = share_of_stops(canvas.codes[few]), (canvas.codes == codes).all(0, keepdim=True)[few]
    wanted = _stops_over_curve(curve, codes[few], nits[few], share * is_photo > 0)
    sums = torch.cat([share * is_photo * wanted, share**2 * is_photo, share * canvas.drawn[few]])
    moment, weight, drawn = to_size(sums, stage.patch_pixels // 2).chunk(3)
    stops = (moment / (weight + 1e-6)).clamp(-0.5, MOST_STOPS)
    return Example(
        cues[0], cues[1], torch.tensor([across / side, down / side]), stops, weight * (not is_cartoon), drawn
    )


def _stops_over_curve(curve: Curve, codes: Tensor, nits: Tensor, where: Tensor) -> Tensor:
    draft = curve(codes[:, where[0]][..., None].to(curve.shares.device)).cpu()
    ratio = (luminance(nits[:, where[0]][..., None]) + 1) / (luminance(draft) + 1)
    return torch.zeros_like(codes[:1]).masked_scatter(where, ratio.log2().clamp(-1, MOST_STOPS))


def _photographed(
    sampler: Sampler, stage: Stage, index: int, side: int, scale: float, has_graphics: bool, random: Random
) -> tuple[Tensor, Tensor]:
    """SDR codes and their master, mostly around something that clips."""
    overview = sampler.overview(index)
    has_lamps = overview.synthesiser is not None and (
        random.random() < stage.lamp_share or (not overview.clips and random.random() < (0.3 if has_graphics else 1))
    )
    anywhere = has_lamps or (has_graphics and random.random() < 0.5)
    cut = sampler.square(overview, random, side, near_clipping=not anywhere)
    codes, nits = sampler.develop_square(overview, cut, random, lamp_scale=scale if has_lamps else None)
    return codes.cpu(), nits.cpu()


def _delivery(synthesis: Synthesis, random: Random) -> tuple[float, int | None]:
    grain_codes = random.choice((0, 0, 0, random.uniform(0, 5))) / 255
    return grain_codes, random.randint(*synthesis.jpeg_quality) if random.random() < synthesis.jpeg_share else None


def _delivered(codes: Tensor, grain_codes: float, quality: int | None, random: Random) -> Tensor:
    if grain_codes:
        codes = (codes + grain_codes * torch.randn(codes.shape[1:], generator=seeded_generator(random))).clamp(0, 1)
    return to_8_bits(codes) if quality is None else jpeg(codes, quality)


def shifted_back(next_maps: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    """Maps of the next frames, in the places of the first; and where there are any."""
    affine = torch.cat([torch.eye(2, device=shift.device).expand(len(shift), 2, 2), -2 * shift[..., None]], dim=2)
    grid = functional.affine_grid(affine, list(next_maps.shape), align_corners=False)
    back = functional.grid_sample(next_maps, grid, mode="bicubic", padding_mode="border", align_corners=False)
    return back, (grid.abs() < 0.88).all(-1)[:, None]
