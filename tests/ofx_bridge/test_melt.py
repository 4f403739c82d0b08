"""A host that we did not write: MLT's melt."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest

import nitlift
from tests.ofx_bridge.support import UP, interleaved, pq_of
from tests.support import FOOTAGE, read_pixels, scenery, write_pixels

_WIDTH, _HEIGHT, _FRAMES = 320, 180, 3


def melt_hosts_openfx():
    printed = shutil.which("melt") and subprocess.run(["melt", "-version"], capture_output=True, text=True).stdout
    version = re.search(r"(\d+)\.(\d+)", printed or "")
    return version and (int(version[1]), int(version[2])) >= (7, 38)


def documented_consumer():
    manual = (Path(__file__).parents[2] / "docs" / "recipes" / "hosts.md").read_text()
    return dict(word.split("=") for word in re.search(r"-consumer \S+ (.*)", manual)[1].split())


def test_the_documented_command_keeps_ten_bits_of_pq():
    consumer = documented_consumer()
    for name in (consumer["mlt_image_format"], consumer["pix_fmt"]):  # melt's own frames, and the file's
        assert min(component.bits for component in av.VideoFormat(name).components) >= 10


def melt(bundle, folder, *filters):
    """16-bit RGBA, as floats. A failed render still exits 0, and a lone still would never end."""
    output = folder / "out.raw"
    consumer = [f"{key}={value}" for key, value in documented_consumer().items()]
    command = ["melt", "-silent", f"avformat:{folder}/in%d.png", *filters, "-consumer", f"avformat:{output}", *consumer]
    subprocess.run(command, env=os.environ | {"OFX_PLUGIN_PATH": str(bundle.folder)}, check=True, timeout=120)
    return np.fromfile(output, "<u2").reshape(-1, _HEIGHT, _WIDTH, 4)[:_FRAMES] / np.float32(65535)


@pytest.mark.skipif(not melt_hosts_openfx(), reason="there is no melt 7.38 or later on the PATH")
def test_melt_renders_a_still_shot_as_convert_does(bundle, tmp_path):
    photos = sorted(FOOTAGE.glob("pairs/*.sdr.png"))
    codes = read_pixels(photos[0])[:, ::2, ::2][:, :_HEIGHT, :_WIDTH] if photos else scenery(_HEIGHT, _WIDTH)
    for number in range(_FRAMES):
        write_pixels(tmp_path / f"in{number}.png", codes, "uint16")
    nitlift.convert_files(tmp_path / "in%d.png", tmp_path / "hdr%d.tif", peak=600)
    want = interleaved(*map(read_pixels, sorted(tmp_path.glob("hdr*.tif"))))

    got, unfiltered = melt(bundle, tmp_path, "-filter", f"openfx.{UP}", "peak=600"), melt(bundle, tmp_path)
    own_error, error = np.abs(unfiltered - interleaved(codes)), np.abs(got - want)
    assert error.max() <= own_error.max() and error.mean() <= own_error.mean()

    # That error is melt's reader, which subsamples chroma. From the pixels that it read, the match is exact.
    exact_error = np.abs(got[0, ..., :3] - pq_of(nitlift.convert(unfiltered[0, ..., :3], peak=600))).max()
    print(f"melt's own error {own_error.max():.2g}, ours {error.max():.2g}, and from its pixels {exact_error:.2g}")
    assert exact_error < 1e-4
