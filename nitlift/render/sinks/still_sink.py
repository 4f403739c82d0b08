"""Writing one still, or a sequence."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from nitlift.colour.hdr import HdrSpace
from nitlift.errors import InputError
from nitlift.files import Folder
from nitlift.media.clips.encoding.clip_writer import placed
from nitlift.media.frame import Frame, Note
from nitlift.media.frame_source import Source
from nitlift.media.hdr10plus import Shots, Tally
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.media.stills import StillSource, write_still
from nitlift.render.frame_range import runs_of
from nitlift.render.sinks.existing import check_arrival, conflict, is_finished
from nitlift.render.sinks.sink import Pack, Sink, Write


class StillSink(Sink):
    @contextmanager
    def open(self, note: Note) -> Iterator[Pack]:
        if lost := self.source.lost_in_stills:
            note(f"dropped, as stills cannot hold them: {', '.join(lost)}")
        yield partial(self._write, note)

    def unfinished(self) -> list[Sink]:
        for path in filter(Path.exists, self.sidecars if self.written else ()):
            is_finished(path, self.stamp_of([self.written[0]]), overwrite=self.delivery.overwrite)
        numbers = (n for n in self.numbers if False in [*map(self._is_finished, self.cadence.span(range(n, n + 1)))])
        return [replace(self, numbers=run) for run in runs_of(numbers)]

    def read_back(self, note: Note) -> list[tuple[Source, range]]:
        return [(StillSource(run, self.path, note, cast(HdrSpace, self.space)), run) for run in runs_of(self.written)]

    def finish(self, note: Note) -> None:
        super().finish(note)
        for path in self.sidecars:
            check = partial(check_arrival, stamp := self.stamp_of([self.written[0]]), self.delivery.overwrite)
            Shots(map(Tally.in_header, self.paths)).write_json(path, stamp, check)

    def _write(self, note: Note, frame: Frame) -> Write:
        """Each file stands alone, so nothing is left to do in order."""
        delivery, rendering = self.delivery, frame.rendering
        if order := frame.metadata.field_order:
            note(f"each still holds two fields, the {order} one first; --fields double parts them")
        if delivery.options.hdr10plus:
            tally = Tally.of(placed(frame.signal, frame.window), self.space, starts_shot=rendering.starts_shot)
            header_text = f"{rendering.header_text} {tally.line}".lstrip()
            frame = replace(frame, rendering=rendering._replace(header_text=header_text))
        stamp = self.stamp_of([frame.number]) if delivery.provenance else None
        check, depth = partial(check_arrival, stamp, delivery.overwrite), delivery.options.depth
        write_still(self.path(frame.number), frame, self.space, delivery.mastering, note, stamp, check, depth)
        return lambda: None

    def _is_finished(self, written: int) -> bool:
        path = self.path(written)
        return path.exists() and is_finished(path, self.stamp_of([written]), overwrite=self.delivery.overwrite)


def check_neighbours(runs: list[Sink], folder: Folder) -> None:
    """A task looks at the nearest frames of other tasks, so no two sets of settings can meet in a sequence."""
    sink, own, whole = runs[0], {number for run in runs for number in run.written}, runs[0].cadence.numbers
    others = folder.names - {sink.path(number).name for number in own}
    first, last = min(own, default=0), max(own, default=0)
    sides = range(first - 1, whole.start - 1, -1), range(first, last), range(last, whole.stop)
    for side in sides if others else ():
        for number in side:
            path = sink.path(number)
            if path.name not in others or not (found := read_stamp(path)):
                continue
            expected = replace(found, job=sink.job_digest)
            with suppress(InputError):  # this task's matte or shot file need not cover that frame
                expected = sink.stamp_of([number])
            if found == expected:
                break
            if is_intact(path):
                raise conflict(path, found, expected.job)
