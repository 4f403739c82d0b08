"""What tests in several folders share."""

import shutil
from pathlib import Path

import pytest
import torch

from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.architectures.lsn_lights.lights_network import LightsLsn
from nitlift.models.model import FinishLimits
from nitlift.pipeline.settings import Settings
from nitlift.steps.finish import terms_of

SHARED = Path(__file__).resolve().parents[2] / "shared"
FOOTAGE = SHARED / "footage"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the test data in ../shared is absent")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg is not on the PATH")
needs_mediainfo = pytest.mark.skipif(not shutil.which("mediainfo"), reason="MediaInfo is not on the PATH")

PUBLISHED = ("params_3DM", "params", "params_DaVinci")
CLOSED_FORM = ("bt2408", "bt2446a", "bt2446b", "bt2446c", "aces")


def published(stem):
    return SHARED / "lsn" / "weights" / f"{stem}.pth"


def picture(*pixels):
    """A (3, 1, n) picture of these RGB triples; a single number is a grey."""
    triples = [pixel if isinstance(pixel, tuple) else (pixel,) * 3 for pixel in pixels]
    return torch.tensor(triples, dtype=torch.float32).T[:, None].contiguous()


def noise(height, width, seed=0):
    return torch.rand(3, height, width, generator=torch.Generator().manual_seed(seed))


def scenery(height, width, seed=0):
    """8-bit codes with soft shapes and fine grain, unrelated for each seed."""
    shapes = torch.nn.functional.interpolate(noise(5, 7, seed)[None], (height, width), mode="bicubic")[0]
    return ((0.8 * shapes + 0.04 * noise(height, width, seed)).clamp(0, 1) * 255).round() / 255


def random_lsn(seed=0):
    """An untrained network whose every parameter matters, and whose output is mostly within 0..1."""
    torch.manual_seed(seed)
    network = Lsn().requires_grad_(False)
    for name, value in network.named_parameters():
        if "norm" in name or "temperature" in name or "embed" in name:
            value += 0.2 * torch.randn_like(value)
        if "output" in name:
            value *= 0.3
    network.mid_branch.conv5.bias.fill_(0.45)
    return network


def random_lights_model(seed=0):
    """Untrained. It takes everything for some kind of light, and scattered pixels for graphics."""
    torch.manual_seed(seed)
    network = LightsLsn().requires_grad_(False)
    finder = network.lights
    for module in finder.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    finder.train()(torch.stack([scenery(64, 96, seed + n) for n in range(4)]))  # so that each layer's output varies
    finder.kinds.bias[:2] += 2
    finder.graphics.bias -= 1
    return network.eval().model()


def terms(lift=1.0, **options):
    settings = Settings(**options)
    return terms_of(settings, settings.gamut, lift, FinishLimits())


def read_pixels(path):
    """A file's first three channels as a (3, height, width) tensor, by OpenImageIO alone."""
    import OpenImageIO as oiio  # only here: a bare GPU machine may lack it

    hints = oiio.ImageSpec()
    hints.attribute("oiio:UnassociatedAlpha", 1)
    pixels = oiio.ImageBuf(str(path), 0, 0, hints).get_pixels(oiio.FLOAT)
    return torch.from_numpy(pixels[..., :3]).permute(2, 0, 1).contiguous()


def write_pixels(path, planes, pixel_type="uint8", **attributes):
    import OpenImageIO as oiio

    image = oiio.ImageBuf(planes.permute(1, 2, 0).contiguous().numpy())
    image.specmod().attribute("oiio:ColorSpace", "unknown")  # or a PNG is tagged sRGB
    for name, value in attributes.items():
        image.specmod().attribute(name, value)
    assert image.write(str(path), oiio.TypeDesc(pixel_type)), image.geterror()
    return path
