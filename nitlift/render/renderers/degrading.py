"""What `nitlift degrade` does to each frame."""

from collections.abc import Iterator

import torch
from torch import Tensor

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.transfer import pq_encode
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.frame import Frame, Note, Source
from nitlift.media.hdr_light import ABSURD_NITS, MAX_ABSURD_SHARE, hdr_space_of
from nitlift.models.degradations import master_pq
from nitlift.pipeline.degrader import Degrader
from nitlift.pipeline.repair import repair
from nitlift.pipeline.timeline import Timeline
from nitlift.render.sources.inputs import file_of
from nitlift.render.sources.source_codes import Stage
from nitlift.tonemap.tabulated import WORTHWHILE_PIXELS


def check_is_hdr(source: Source, numbers: range, note: Note) -> None:
    """A deep still without tags is taken for PQ, unless its light is absurd, as that of SDR's bright codes would be."""
    for number in sorted({numbers[0], numbers[len(numbers) // 2], numbers[-1]}):
        frame = next(source.read(range(number, number + 1)))
        if hdr_space_of(frame, file_of(source, number)) is not HDR_SPACES["pq"] or not frame.space:
            return
        if (frame.signal.amax(0) > pq_encode(torch.tensor(ABSURD_NITS))).float().mean() > MAX_ABSURD_SHARE:
            raise InputError(
                f"{file_of(source, number)} has no colour tags, and looks like SDR: as PQ it would pass "
                f"{ABSURD_NITS:.0f} nits; if it is HDR, name its space with --input-space"
            )
    note("stills without colour tags are read as PQ; if they are not, name their space with --input-space")


def degradation(degrader: Degrader, source: Source, numbers: range, *, is_lossy: bool) -> Stage:
    """`is_lossy` if the output's codec will change the codes by more than a LUT does."""

    def nits(frame: Frame, signal: Tensor) -> Tensor:
        return in_bands(fastest(hdr_space_of(frame, file_of(source, frame.number)).decode), signal, overwrites=True)

    def read(wanted: range) -> Iterator[Tensor]:
        return (master_pq(nits(frame, repair(frame.signal)[0])) for frame in source.read(wanted))

    timeline = Timeline(degrader.converter, source.numbers, read) if degrader.converter else None

    def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
        space, pixels = hdr_space_of(frame, file_of(source, frame.number)), len(source.numbers) * views[0][0].numel()
        if is_lossy and pixels >= WORTHWHILE_PIXELS and (by_table := degrader.tabulated(space)):
            return list(map(by_table, views))
        look = timeline.look(frame.number) if timeline else None
        return [degrader.to_sdr(nits(frame, view), look) for view in views]

    return stage
