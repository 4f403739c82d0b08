"""Reading back part of a ProRes frame, against FFmpeg's decoding of all of it."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.hdr import HDR_SPACES
from nitlift.kernels.block_light import block_light
from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding.encode import Pictures, Raster
from nitlift.media.clips.encoding.overshoot import largest_channel, pq_planes
from nitlift.media.clips.encoding.prores_rows import ROW_PIXELS, ProResRows
from nitlift.media.clips.encoding.target import Target


def signal_of(kind, height, width, contrast, seed):
    noise = torch.rand(3, height, width, generator=torch.Generator().manual_seed(seed))
    # A speck's coefficients are all cut short together, which is about the worst that a quantiser can do.
    pattern = {"noise": noise, "edges": noise.round(), "specks": (noise < 0.98).float()}[kind]
    return 0.7 - contrast * torch.linspace(0, 1, width) * (1 - pattern)


@pytest.mark.parametrize("name", [name for name in CODECS if name.startswith("prores")])
@given(
    st.sampled_from(["noise", "edges", "specks"]),
    st.integers(1, 70),
    st.integers(1, 200),
    st.sampled_from([0.005, 0.02, 0.1, 0.7]),
    st.integers(0, 31),
)
def test_rows_decode_alone_and_stay_under_their_ceilings(name, kind, height, half_width, contrast, chosen):
    codec, width = CODECS[name], 2 * half_width
    pictures = Pictures(
        Target(None, codec, HDR_SPACES["pq"], None, 24), Raster((width, height), Fraction(1), False, None)
    )
    picture, _ = pictures.make(signal_of(kind, height, width, contrast, chosen), None)
    encoder, decoder = av.CodecContext.create(codec.encoder, "w"), av.CodecContext.create("prores", "r")
    pictures.describe(encoder)
    encoder.options, encoder.time_base = dict(codec.options), Fraction(1, 24)
    (packet,) = encoder.encode(picture)
    decoder.codec_tag = encoder.codec_tag
    decoded = torch.split(largest_channel(decoder.decode(packet)[0]), ROW_PIXELS)

    frame = ProResRows(packet)
    ceilings = frame.ceilings(block_light(pq_planes(picture)))
    assert all(float(row.max()) <= ceiling for row, ceiling in zip(decoded, ceilings, strict=True))
    assert (name, contrast) != ("prores-422hq", 0.005) or ceilings.max() < 0.75
    rows = np.array([row for row in range(len(decoded)) if chosen >> row & 1] or [len(decoded) - 1])
    assert torch.equal(largest_channel(decoder.decode(frame.only(rows))[0]), torch.cat([decoded[row] for row in rows]))
