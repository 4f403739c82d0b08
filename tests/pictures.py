"""Scenes with what a colourist looks at: lamps, titles, flat fills. All are (height, width, 3) arrays."""

from functools import cache

import colour
import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFont, ImageOps

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import BT2020_LUMA
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from tests.support import noise


def u8(codes):
    return np.clip(np.rint(codes), 0, 255).astype(np.uint8)


def room(size, seed=0, gain=1.0):
    """Light and shade at every scale, as a photograph has. A gain of 1.6 clips the brightest parts."""
    octaves = [
        torch.nn.functional.interpolate(noise(rows, 2 * rows, seed + rows)[None] - 0.5, size, mode="bicubic")[0]
        / rows**0.6
        for rows in (3, 6, 12, 24, 48, 96)
    ]
    field = sum(octaves)
    tone = 0.42 + 0.7 * field[:1] + 0.12 * field
    return u8(255 * gain * tone.permute(1, 2, 0).numpy())


def lamp(size, radius=0.1, top=255, at=(0.45, 0.35)):
    """A grey lamp with a glow, levelled at `top`, on a dim wall. It is not rounded."""
    y, x = np.mgrid[: size[0], : size[1]]
    distance = np.hypot(y - at[0] * size[0], x - at[1] * size[1]) / (radius * size[0])
    return np.minimum(25 + 20 * y / size[0] + 480 / (1 + distance**2), top)[..., None].repeat(3, -1)


@cache
def photo(name, size, gain=1.0):
    """One that comes with scikit-image or matplotlib, and that training never sees. A gain of 1.3 clips its whites."""
    from skimage import data  # only here: the wheel is tested without it

    if name == "officer":
        image = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    else:
        image = Image.fromarray(getattr(data, name)())
    return u8(gain * np.asarray(ImageOps.fit(image.convert("RGB"), size[::-1], centering=(0.5, 0.15))))


def lettering(size, text, height_share, at=(0.85, 0.5)):
    """Coverage, in a font that training never sees."""
    cover, font = Image.new("L", size[::-1]), ImageFont.load_default(round(height_share * size[0]))
    ImageDraw.Draw(cover).text((at[1] * size[1], at[0] * size[0]), text, font=font, fill=255, anchor="mm")
    return np.asarray(cover)[..., None] / 255


def over(picture, cover, colour=255):
    return u8(picture * (1 - cover) + np.asarray(colour) * cover)


def cartoon(size):
    """Outlined flat fills, and for each the pixels well inside it."""
    height, width = size
    image = Image.new("RGB", (2 * width, 2 * height), (110, 190, 255))
    shapes = [
        ("rectangle", (-0.1, 0.75, 1.1, 1.1), (70, 160, 60)),
        ("ellipse", (0.05, 0.1, 0.4, 0.45), (255, 255, 255)),
        ("ellipse", (0.75, 0.08, 0.92, 0.38), (255, 235, 40)),
        ("rectangle", (0.45, 0.42, 0.8, 0.9), (255, 250, 240)),
    ]
    for kind, (left, top, right, bottom), fill in shapes:
        box = 2 * width * left, 2 * height * top, 2 * width * right, 2 * height * bottom
        getattr(ImageDraw.Draw(image), kind)(box, fill, (20, 15, 15), max(2, height // 60))
    codes = np.asarray(image.reduce(2))
    return codes, [inside((codes == fill).all(-1)) for fill in ((110, 190, 255), *(shape[2] for shape in shapes))]


def nearby_max(values, reach):
    planes = torch.tensor(np.asarray(values), dtype=torch.float32)[None]
    return torch.nn.functional.max_pool2d(planes, 2 * reach + 1, 1, reach)[0].numpy()


def inside(mask, reach=2):
    return nearby_max(~mask, reach) == 0


def nits_of(codes, **options):
    """Luminance."""
    return nitlift.convert(codes, **options) @ BT2020_LUMA


def played(frames, wanted=None, first=0, **options):
    """The nits of those frames of a clip, whose numbers start at `first`."""
    converter = Converter(Settings(**options))
    codes = {number: torch.tensor(frame).permute(2, 0, 1) / 255 for number, frame in enumerate(frames, first)}
    reader = CodeReader(range(first, first + len(frames)), lambda numbers: map(codes.get, numbers))
    timeline = Timeline.of(converter, reader)
    numbers = (first + index for index in wanted or range(len(frames)))
    return np.stack([converter.render(codes[n], timeline.look(n)).permute(1, 2, 0).numpy() for n in numbers])


def direct(codes):
    """BT.2408 direct mapping, by colour-science."""
    return 203 * colour.RGB_to_RGB((codes / 255) ** 2.4, "ITU-R BT.709", "ITU-R BT.2020").astype(np.float32)


def saturation(nits):
    """The distance from D65 in CIE 1976 u'v', by colour-science."""
    uv = colour.xy_to_Luv_uv(colour.XYZ_to_xy(colour.RGB_to_XYZ(nits, "ITU-R BT.2020")))
    return np.linalg.norm(uv - colour.xy_to_Luv_uv([0.3127, 0.329]), axis=-1)


def delta_e(first, second):
    return delta_e_itp(*(torch.tensor(nits).movedim(-1, -3) for nits in (first, second))).numpy()
