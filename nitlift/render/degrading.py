"""What `nitlift degrade` does to each frame."""

from collections.abc import Iterator

from torch import Tensor

from nitlift.media.frame import Frame, Source
from nitlift.media.hdr import hdr_space_of
from nitlift.models.architectures.learned_sdr.model import master_pq
from nitlift.pipeline.degrader import Degrader
from nitlift.pipeline.repair import repair
from nitlift.pipeline.timeline import Timeline
from nitlift.render.inputs import file_of
from nitlift.render.stages import Stage


def degradation(degrader: Degrader, source: Source, numbers: range) -> Stage:
    hdr_space_of(next(source.read(numbers[:1])), file_of(source, numbers[0]))  # before any folder is made

    def nits(frame: Frame, signal: Tensor) -> Tensor:
        return hdr_space_of(frame, file_of(source, frame.number)).decode(signal)

    def read(wanted: range) -> Iterator[Tensor]:
        return (master_pq(nits(frame, repair(frame.signal)[0])) for frame in source.read(wanted))

    timeline = Timeline(degrader.converter, source.numbers, read) if degrader.converter else None

    def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
        look = timeline.look(frame.number) if timeline else None
        return [degrader.to_sdr(nits(frame, view), look) for view in views]

    return stage
