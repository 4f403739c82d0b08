import pytest
import torch

from nitlift.tonemap.upconvert import UP_CONVERTERS
from tests.support import picture

# Worked from the standards' formulas: greys 0.25, 0.5, 0.75 and 1, then the colour (0.8, 0.5, 0.3).
EXPECTED_NITS = {
    "bt2408": [7.29, 38.46, 101.78, 203.0, 87.71, 43.71, 15.44],
    "bt2446a": [11.63, 76.28, 278.98, 999.5, 191.86, 91.11, 28.92],
    "bt2446b": [7.29, 38.46, 101.78, 291.0, 87.71, 43.71, 15.44],
    "bt2446c": [4.28, 22.61, 59.83, 332.4, 51.56, 25.69, 9.08],
    "aces": [5.49, 26.13, 74.98, 624.6, 63.15, 29.20, 9.59],
}


@pytest.mark.parametrize("name", UP_CONVERTERS)
def test_check_values(name):
    nits = UP_CONVERTERS[name].to_nits(picture(0.25, 0.5, 0.75, 1.0, (0.8, 0.5, 0.3)))[:, 0]
    assert [*nits[1, :4].tolist(), *nits[:, 4].tolist()] == pytest.approx(EXPECTED_NITS[name], abs=0.01, rel=2e-4)


@pytest.mark.parametrize("name", UP_CONVERTERS)
def test_a_ramp_is_finite_and_never_falls(name):
    nits = UP_CONVERTERS[name].to_nits(torch.linspace(0, 1, 256).expand(3, 1, -1))
    assert nits.isfinite().all()
    assert (nits.diff() >= 0).all()
