"""What `nitlift degrade` does to each frame."""

from collections.abc import Iterator

from torch import Tensor

from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer import fastest
from nitlift.media.frame import Frame, Source
from nitlift.media.hdr import hdr_space_of
from nitlift.models.degradations import master_pq
from nitlift.pipeline.degrader import Degrader
from nitlift.pipeline.repair import repair
from nitlift.pipeline.timeline import Timeline
from nitlift.render.inputs import file_of
from nitlift.render.stages import Stage
from nitlift.tonemap.tabulated import WORTHWHILE_PIXELS


def degradation(degrader: Degrader, source: Source, numbers: range, *, is_lossy: bool) -> Stage:
    """`is_lossy` if the output's codec will change the codes by more than a LUT does."""
    hdr_space_of(next(source.read(numbers[:1])), file_of(source, numbers[0]))  # before any folder is made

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
