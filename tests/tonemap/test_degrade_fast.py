"""The quick ways to SDR, against the torch definitions and OpenColorIO."""

import pytest
import torch

import nitlift
from nitlift.bench.lut_peers import CUBE_NAME, write_table
from nitlift.colour import transfer
from nitlift.demo.scene import write_scene_clip
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.clips import ClipSource
from nitlift.pipeline.degrader import Degrader
from nitlift.tonemap.degrade import DEGRADATIONS, lut_degradation
from nitlift.tonemap.degrade_kernels import KERNELS
from nitlift.tonemap.tabulated import Tabulated
from tests.support import noise


@pytest.mark.parametrize("method", KERNELS, ids=lambda method: method.name)
def test_a_kernel_gives_the_light_of_its_definition(method):
    nits = transfer.pq_decode(noise(40, 301))
    nits[:, 0, :6] = torch.tensor([0, -5, 1e-37, 1e-44, 1000, 1e30])
    codes, expected = KERNELS[method](nits), method.to_sdr(nits.double()).float()
    assert not codes[:, 0, :2].any() and codes.min() >= 0 and codes.max() <= 1
    # At the edge of the gamut a code is infinitely steep, and its light is not.
    torch.testing.assert_close(codes**2.4, expected**2.4, atol=2e-5, rtol=2e-5)
    assert (codes - expected).abs().quantile(0.999) < 2e-5


def test_the_hlg_kernels_give_their_definitions():
    signal = noise(40, 301)
    signal[:, 0, :3] = torch.tensor([0, -1, 2])
    nits = transfer.hlg_decode(signal.double())
    torch.testing.assert_close(fastest(transfer.hlg_decode)(signal), nits.float(), atol=1e-6, rtol=1e-5)
    torch.testing.assert_close(fastest(transfer.hlg_encode)(nits.float()), signal.clamp(0, 1), atol=2e-6, rtol=0)


def test_a_table_stays_near_an_ocio_view_and_leaves_it_few_pixels():
    asked = []

    def exact(signal):
        asked.append(signal[0].numel())
        return DEGRADATIONS["ocio2"].to_sdr(transfer.pq_decode(signal))

    table, colours = Tabulated(exact), 0.9 * noise(200, 500) - 0.05
    errors = 255 * (table(colours) - exact(colours)).abs().amax(0)
    assert errors.mean() < 0.05 and errors.max() < 3
    asked.clear()
    pale = torch.linspace(0.2, 0.6, 500) + 0.02 * noise(200, 500)
    assert (table(pale) - exact(pale)).abs().max() < 0.5 / 255 and sum(asked[:-1]) < 0.02 * asked[-1]


def test_a_lut_on_the_same_nodes_is_matched_without_its_help(tmp_path):
    write_table(lambda signal: DEGRADATIONS["bt2446c"].to_sdr(transfer.pq_decode(signal)), tmp_path)
    method, asked, colours = lut_degradation(tmp_path / CUBE_NAME), [], noise(20, 50)
    table = Tabulated(lambda signal: asked.append(1) or method.to_sdr(fastest(transfer.pq_decode)(signal)))
    asked.clear()
    torch.testing.assert_close(table(colours), method.to_sdr(transfer.pq_decode(colours)), atol=2e-4, rtol=0)
    assert not asked


def test_only_a_lossy_clip_takes_the_table(tmp_path, monkeypatch):
    write_scene_clip(hdr := tmp_path / "hdr.mp4", 64, 48, 2)
    taken, tabulated = [], Degrader.tabulated
    monkeypatch.setattr("nitlift.render.renderers.down_conversion.WORTHWHILE_PIXELS", 2 * 64 * 48)
    monkeypatch.setattr(Degrader, "tabulated", lambda *arguments: taken.append(name) or tabulated(*arguments))
    for name, codec in {"a.####.tif": None, "a.mkv": "ffv1", "a.mov": "prores-422hq"}.items():
        nitlift.degrade_files(hdr, tmp_path / name, method="ocio2", input_space="hlg", codec=codec, device="cpu")
    assert set(taken) == {"a.mov"}
    lossless, lossy = (next(ClipSource(tmp_path / name, print).read(range(1))).signal for name in ("a.mkv", "a.mov"))
    assert (lossy - lossless).abs().mean() < 1 / 255
