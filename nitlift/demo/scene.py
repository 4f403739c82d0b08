"""An SDR scene drawn from nothing, for the demo and the benchmark: a harbour town at sunset."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.files import atomic_write
from nitlift.kernels.ycbcr_kernels import rgb_to_planes

RATE = 24
_HORIZON = 0.62
_BT709_TAG = 1  # ITU-T H.273


def pan_across_scene(width: int, height: int, frames: int) -> Iterator[Tensor]:
    """8-bit SDR codes of a slow pan, there and back."""
    travel = width // 8
    scene = _draw(width + travel, height)
    for frame in range(frames):
        left = travel - abs(frame % (2 * travel) - travel)
        yield scene[..., left : left + width].contiguous()


def two_shots(width: int, height: int, frames: int) -> Iterator[Tensor]:
    """The pan, and from half-way a closer shot of the town's windows, so that there is a cut to find."""
    yield from pan_across_scene(width, height, frames // 2)
    yield from [_draw(2 * width, 3 * height)[:, height:-height, :width].contiguous()] * (frames - frames // 2)


def write_scene_clip(path: Path, width: int, height: int, frames: int, cut_at: int | None = None) -> None:
    """The pan as a BT.709 H.264 clip. From the frame `cut_at` it is upside down, which makes a second shot."""
    pan = enumerate(pan_across_scene(width, height, frames))
    shots = (codes if cut_at is None or number < cut_at else codes.flip(1, 2) for number, codes in pan)
    write_sdr_clip(path, width, height, shots)


def write_sdr_clip(path: Path, width: int, height: int, frames: Iterable[Tensor]) -> None:
    """SDR codes as BT.709 H.264."""
    layout = YCbCrFormat(BT709_LUMA, 8, full_range=False, subsampling=(2, 2))
    with (
        atomic_write(path) as scratch,
        scratch.open("wb") as file,
        av.open(file, "w", format="mp4") as container,
    ):
        options = {
            "crf": "12",
            "preset": "ultrafast",
            "g": str(2 * RATE),
            "chroma_sample_location": "topleft",
        }
        stream = container.add_stream("libx264", rate=RATE, options=options)
        stream.codec_context.width, stream.codec_context.height = width, height
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709_TAG
        for codes in frames:
            planes = torch.cat([plane.flatten() for plane in rgb_to_planes(codes, layout)]).byte()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes.view(-1, width).numpy(), "yuv420p")))
        container.mux(stream.encode())


def _draw(width: int, height: int) -> Tensor:
    y, x = torch.meshgrid(torch.linspace(0, 1, height), torch.linspace(0, width / height, width), indexing="ij")
    random = torch.Generator().manual_seed(709)

    def colour(*rgb: float) -> Tensor:
        return torch.tensor(rgb).view(3, 1, 1)

    def noise(rows: int, columns: int, mode: str = "bicubic") -> Tensor:
        coarse = torch.rand(1, 1, rows, columns, generator=random)
        return torch.nn.functional.interpolate(coarse, (height, width), mode=mode)[0, 0]

    above_horizon = (_HORIZON - y).abs()
    from_sun = ((x - 1.25) ** 2 + (above_horizon - 0.17) ** 2).sqrt()
    sky = torch.lerp(colour(0.03, 0.09, 0.26), colour(0.8, 0.34, 0.12), (-5 * above_horizon).exp())
    sky = sky + colour(1.0, 0.62, 0.3) * (1.3 * (-11 * from_sun).exp() + 20 * (-((from_sun / 0.04) ** 4)).exp())
    clouds = ((noise(14, 5) + 0.4 * noise(60, 18) - 0.8) * 2.5).clamp(0, 1) * (1 - (-((from_sun / 0.2) ** 2)).exp())
    sky = torch.lerp(sky, colour(0.75, 0.3, 0.25) * (-1.6 * from_sun).exp() + 0.04, 0.7 * clouds)

    waves = noise(260, 90)
    glints = ((waves - 0.55) * 9).clamp_min(0) * (-(((x - 1.25) / (0.04 + 0.3 * above_horizon)) ** 2)).exp()
    sea = sky / (1 + sky.amax(0)) * colour(0.32, 0.42, 0.5) * (0.55 + 0.7 * waves) + colour(1.0, 0.7, 0.4) * glints
    light = torch.where(y < _HORIZON, sky, sea)

    town = (x < 0.8) & (y < _HORIZON + 0.02) & (y > _HORIZON - 0.06 - 0.26 * noise(1, 26, "nearest") * (1 - x))
    window = (noise(60, 130, "nearest") > 0.72) & ((y * 60).frac() > 0.5) & ((x * height / width * 130).frac() > 0.45)
    lamp = colour(1.0, 0.7, 0.32) * (0.2 + 2.5 * noise(60, 130, "nearest") ** 3)
    light = torch.where(town, torch.where(window, lamp, colour(0.008, 0.009, 0.016)), light)
    return (light.clamp(0, 1) ** (1 / BT1886_GAMMA) * 255).round() / 255
