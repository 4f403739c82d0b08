"""Whole conversions on the GPU, against the definitions on the CPU."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from nitlift.backends.reference import Backend, Treatment
from nitlift.colour import lut
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode
from nitlift.kernels.cuda.transfers import download, upload
from nitlift.models.architectures.lsn import branch_runner
from nitlift.models.architectures.lsn import cuda_runner as lsn_gpu
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.render.overlap import write_behind
from nitlift.steps.finish import finish, terms_of
from nitlift.steps.smoothing import DEBANDING, smoothed
from nitlift.tonemap.upconvert import inverse_bt2446a
from tests.support import noise, random_lights_model, random_lsn, scenery, terms

pytestmark = pytest.mark.usefixtures("gpu")


def test_full_quality():
    codes, matte, network, context = scenery(20, 32), noise(20, 32)[0], random_lsn(), {}
    converter = Converter(Settings(device="cuda"), LsnModel(network, 0.5, mirror_edges=False))
    nits = converter.render(codes, Look(converter.analyse(codes), 0.8), matte)
    model_nits = 0.5 * pq_decode(network(smoothed(codes, DEBANDING)[None], context)[0])
    assert nits.is_cpu
    assert delta_e_itp(nits, finish(codes, model_nits, matte, None, terms(0.8))).max() < 0.07


@pytest.mark.parametrize("options", [{}, {"origin": "bt2446c"}, {"wide_colour": 1}], ids=str)
def test_the_default_architecture(options):
    codes, settings = (1.4 * scenery(20, 32)).clamp(0, 1), Settings(**options, device="cuda")
    converter = Converter(settings, random_lights_model())
    treatment = Treatment({}, True, terms_of(settings, "p3", 0.8, converter.model.finish_limits))
    nits = converter.render(codes, Look({}, 0.8))
    assert delta_e_itp(nits, Backend(converter.model).render(codes, treatment)).max() < 0.07
    assert delta_e_itp(nits, Backend(converter.model.draft()).render(codes, treatment)).max() > 10


def test_fine_detail_is_kept():
    x = torch.arange(150)
    codes = torch.where(x < 70, 100 + noise(20, 150) / 2, (92 + x / 9).round()) / 255
    converter = Converter(Settings(quality="draft", device="cuda"), random_lights_model())
    defined, treatment = Backend(converter.model), Treatment({}, True, terms())
    assert defined.detail(codes).aminmax() == (0, 1)
    assert delta_e_itp(converter.render(codes, Look({}, 1.0)), defined.render(codes, treatment)).max() < 0.07


def test_each_frame_gets_its_own_highlights():
    """The network is replayed on buffers that it keeps, one set for each size."""
    converter = Converter(Settings(device="cuda", deband=False), random_lights_model())
    treatment = Treatment({}, False, terms())
    frames = [(1.4 * scenery(20, width, seed)).clamp(0, 1) for seed, width in enumerate((32, 32, 24, 32))]
    for codes, nits in [(codes, converter.render(codes.to("cuda"), Look({}, 1.0))) for codes in frames]:
        assert delta_e_itp(nits.cpu(), Backend(converter.model).render(codes, treatment)).max() < 0.07


def test_draft_quality():
    codes, settings = scenery(21, 33), Settings(model="bt2446a", quality="draft", device="auto")
    converter = Converter(settings)
    nits = converter.render(upload(codes, converter.device), Look({}, 1.0))
    model_nits = lut.apply_lut(lut.table_of(inverse_bt2446a(lut.grid_codes(65))), smoothed(codes, DEBANDING))
    assert nits.is_cuda
    assert delta_e_itp(download(nits), finish(codes, model_nits, None, None, terms())).max() < 0.07


def test_too_little_memory_gives_the_same_picture_in_tiles(monkeypatch):
    model = lsn_gpu.GpuLsnModel(random_lsn().to("cuda"), mirror_edges=False)
    codes, read_tile, widths = noise(3, 219).to("cuda"), lsn_gpu.read_tile, set()
    context = model.analyse(codes)
    whole = model.out_codes(codes, context)

    def read_if_small(picture, tile):
        if (width := tile[1].reads.stop - tile[1].reads.start) > 200:
            raise torch.OutOfMemoryError
        widths.add(width)
        return read_tile(picture, tile)

    for module in (lsn_gpu, branch_runner):
        monkeypatch.setattr(module, "read_tile", read_if_small)
    monkeypatch.setattr(lsn_gpu, "_MIN_TILE_PIXELS", 64)
    assert_close(model.out_codes(codes, context).cpu(), whole.cpu(), atol=1e-6, rtol=0)
    for key, value in model.analyse(codes).items():
        assert_close(value.cpu(), context[key].cpu(), atol=1e-5, rtol=0)
    assert widths


def test_mirrored_edges_are_those_of_a_larger_picture():
    model, codes = lsn_gpu.GpuLsnModel(random_lsn().to("cuda")), noise(3, 5)
    context = replace(model, mirror_edges=False).analyse(codes.to("cuda"))
    rows, columns = (torch.arange(-48, 48 + 8) % (2 * side) for side in codes.shape[1:])
    larger = torch.cat([codes, codes.flip(1)], 1)[:, rows]
    larger = torch.cat([larger, larger.flip(2)], 2)[:, :, columns]
    expected = random_lsn()(larger[None], {key: value.cpu() for key, value in context.items()})[0, :, 48:51, 48:53]
    assert_close(model.out_codes(codes.to("cuda"), context).cpu(), expected, atol=1e-5, rtol=0)


def test_frames_in_flight_do_not_mix():
    side, results = 8 if torch.version.cuda is None else 2048, []
    with write_behind(lambda frame: results.append(download(frame).aminmax())) as submit:
        for number in range(12):
            submit(upload(torch.full((3, side, side), float(number)), "cuda").square().sqrt())
    assert [tuple(map(round, map(float, result))) for result in results] == [(number, number) for number in range(12)]
