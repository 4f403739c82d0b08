"""The condition of `lsn-tonal`."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from nitlift.models.architectures.retired.tonal import KINDS, TonalCondition
from nitlift.models.tones import COUNT, boxes, tone_statistics
from tests.support import noise


@given(st.integers(1, 300), st.integers(1, 40), st.sampled_from([(0, 0), (0, 1), (1, 0), (3, -1)]))
def test_any_picture_gives_chances_that_sum_to_one(height, width, gain_and_offset):
    gain, offset = gain_and_offset
    condition = TonalCondition()(gain * noise(height, width)[None] + offset)
    assert condition.abs().max() <= 1
    torch.testing.assert_close(condition[0, :KINDS].sum(), torch.tensor(1.0))


def test_a_half_size_proxy_is_sampled_like_its_source():
    source = noise(1024, 528)[None]
    whole, proxy = (boxes(codes) for codes in (source, functional.avg_pool2d(source, 2)))
    torch.testing.assert_close(proxy, whole)


def test_pictures_of_a_batch_do_not_affect_each_other():
    pictures = torch.stack([noise(20, 30), noise(20, 30, 1) ** 3])
    together = tone_statistics(pictures, 1)
    assert together.shape == (2, COUNT)
    torch.testing.assert_close(together, torch.cat([tone_statistics(one[None], 1) for one in pictures]))
