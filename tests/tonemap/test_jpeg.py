"""The JPEG stage, against libjpeg as OpenImageIO calls it."""

import re

import pytest
import torch

from nitlift.tonemap.jpeg_damage import jpeg, quantisers, to_8_bits
from tests.support import noise, read_pixels, scenery, write_pixels

# T.81 figure A.6: the order in which a file lists a table.
ZIGZAG = sorted(((y, x) for y in range(8) for x in range(8)), key=lambda at: (sum(at), at[1 - sum(at) % 2]))


def libjpeg_file(folder, codes, quality):
    return write_pixels(folder / "a.jpg", codes, **{"compression": f"jpeg:{quality}", "jpeg:subsampling": "4:2:0"})


def test_the_dc_quantisers_at_quality_80():
    assert quantisers(80)[:, 0, 0].tolist() == [6, 7]


@pytest.mark.parametrize("quality", [1, 30, 80, 100])
def test_the_tables_are_those_of_libjpeg(quality, tmp_path):
    data = libjpeg_file(tmp_path, scenery(8, 8), quality).read_bytes()
    stored = [list(table) for table in re.findall(rb"\xff\xdb\x00\x43[\x00\x01](.{64})", data, re.DOTALL)]
    assert [[int(table[at]) for at in ZIGZAG] for table in quantisers(quality)] == stored


@pytest.mark.parametrize("quality", [30, 80])
@pytest.mark.parametrize("size", [(64, 96), (45, 71)])
def test_the_artefacts_are_those_of_libjpeg(size, quality, tmp_path):
    codes = to_8_bits(0.8 * scenery(*size) + 0.2 * noise(*size))
    real = read_pixels(libjpeg_file(tmp_path, codes, quality))
    # Its integer arithmetic rounds a few coefficients the other way.
    assert (jpeg(codes, quality) - real).abs().mean() < 0.1 * (codes - real).abs().mean()


@pytest.mark.parametrize("size", [(1, 1), (17, 16)])
def test_black_and_white_are_kept_at_any_size(size):
    batch = torch.stack([torch.zeros(3, *size), torch.ones(3, *size)])
    assert torch.equal(jpeg(batch, 80), batch)


def test_a_batch_equals_its_pictures_and_stays_on_its_device():
    batch = torch.stack([scenery(20, 30, seed) for seed in range(2)])
    assert (jpeg(batch, 80) - torch.stack([jpeg(codes, 80) for codes in batch])).abs().mean() < 1e-4
    codes = jpeg(batch.to("meta"), 80)
    assert (codes.device.type, codes.shape) == ("meta", batch.shape)
