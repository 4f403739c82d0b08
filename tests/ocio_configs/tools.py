"""The makers' own programs, and the tolerance that their results are held to."""

import shutil
import subprocess
import sysconfig

import PyOpenColorIO as ocio
import torch

from nitlift.colour.ictcp import delta_e_itp


def run_tool(name, *arguments):
    program = shutil.which(name, path=sysconfig.get_path("scripts")) or name
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def through(config, transform, picture):
    """With OCIO's default optimisations, as a host would run it."""
    pixels = picture.permute(1, 2, 0).clone(memory_format=torch.contiguous_format)
    config.getProcessor(transform).getDefaultCPUProcessor().applyRGB(pixels.numpy())
    return pixels.permute(2, 0, 1)


def between(config, source, target, picture):
    return through(config, ocio.ColorSpaceTransform(source, target), picture)


def assert_matches(nits, expected_nits, mean=0.5, percentile_99=2.0):
    delta_e = delta_e_itp(nits, expected_nits).flatten()
    assert delta_e.mean() < mean and delta_e.quantile(0.99) < percentile_99
