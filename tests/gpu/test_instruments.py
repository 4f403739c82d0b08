"""Metrics, overlays and OpenColorIO's transforms on the GPU, against the CPU."""

import pytest
import torch
from torch.testing import assert_close

from nitlift.kernels.cuda.derived import derived
from nitlift.quality import fidelity
from nitlift.quality.hdr_vdp.jod import quality_jod
from nitlift.quality.metrics import hdr_statistics
from nitlift.quality.scopes import overlays
from tests.support import noise, scenery

pytestmark = pytest.mark.usefixtures("gpu")

NITS = 2000 * scenery(40, 270) ** 3


def test_the_metrics_of_a_frame():
    statistics, brightest_nits = hdr_statistics(NITS.to("cuda"))
    assert statistics == pytest.approx(hdr_statistics(NITS.double())[0], rel=1e-4)
    assert torch.equal(brightest_nits.cpu(), NITS.amax(0))


def test_the_metrics_against_a_reference():
    other = NITS * (0.9 + 0.2 * noise(40, 270))
    scores = fidelity.compare_hdr(NITS.to("cuda"), other.to("cuda"))
    for name, expected in fidelity.compare_hdr(NITS.double(), other.double()).items():
        assert scores[name] == (expected and pytest.approx(expected, rel=1e-4))


def test_hdr_vdp():
    other = NITS * (0.7 + 0.6 * noise(40, 270))
    expected = quality_jod(other.double(), NITS.double(), 30)
    assert quality_jod(other.to("cuda"), NITS.to("cuda"), 30) == pytest.approx(expected, abs=1e-3) and expected < 9.9


@pytest.mark.parametrize("name", ["heat_map", "highlight_zebra", "wide_gamut_zebra", "gamut_map"])
def test_overlay(name):
    draw = getattr(overlays, name)
    codes = draw(NITS.to("cuda")).cpu()
    difference = (codes - draw(NITS.double())).abs().amax(0)
    assert (difference > 1e-4).float().mean() < 1e-3  # rounding may tip a pixel over a threshold


def luts(ocio):
    cube, curve = ocio.Lut3DTransform(5), ocio.Lut1DTransform(length=5000)  # this is two rows of a texture
    cube.setData(noise(5, 25).flatten().numpy())
    curve.setData((torch.linspace(0, 1, 5000)[:, None] ** torch.tensor([1, 1.5, 2])).flatten().numpy())
    tetrahedral = ocio.Lut3DTransform(3, interpolation=ocio.INTERP_TETRAHEDRAL)
    tetrahedral.setData(noise(3, 9).flatten().numpy())
    return [curve, cube, tetrahedral]


def grade(ocio):
    primary = ocio.GradingPrimary(ocio.GRADING_LIN)
    primary.contrast = ocio.GradingRGBM(1.1, 1, 1, 1)
    return [
        ocio.BuiltinTransform("ACEScct_to_ACES2065-1"),
        ocio.ExposureContrastTransform(exposure=-4, contrast=0.7, dynamicExposure=True),
        ocio.CDLTransform(slope=[1.1, 1, 0.9], power=[1.2, 1, 1.1], sat=0.8),
        ocio.GradingPrimaryTransform(primary, ocio.GRADING_LIN),
    ]


def aces_2(ocio):
    return [ocio.BuiltinTransform("ACES-OUTPUT - ACES2065-1_to_CIE-XYZ-D65 - HDR-1000nit-P3-D65_2.0")]


@pytest.mark.parametrize("steps", [luts, grade, aces_2])
def test_ocio_transform(steps):
    ocio = pytest.importorskip("PyOpenColorIO")
    from nitlift.colour.ocio import on_tensors

    operation = on_tensors(ocio.Config.CreateRaw().getProcessor(ocio.GroupTransform(steps(ocio))))
    signal = 1.1 * noise(9, 270) - 0.02
    assert_close(derived(operation)(signal.to("cuda")).cpu(), operation(signal), atol=1e-4, rtol=1e-4)
