"""`--resume`: what is finished, what is damaged, and what must not be mixed. The files' own stamps tell."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from nitlift.errors import InputError
from nitlift.files import Folder
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.render.frame_range import runs_of
from nitlift.render.sinks.existing import conflict, is_finished
from nitlift.render.sinks.sink import ClipOutput, Output, StillsOutput


def unfinished(outputs: list[Output], folder_of: Callable[[Path], Folder]) -> list[Output]:
    """The outputs, without the frames that are finished. Refuses before anything is written."""
    if any(isinstance(output, ClipOutput) and output.is_piped for output in outputs):
        raise InputError("standard output cannot be resumed")
    stills = [output for output in outputs if isinstance(output, StillsOutput)]
    left: list[Output] = [
        output for output in outputs if isinstance(output, ClipOutput) and output.written and not output.is_finished()
    ]
    for output in stills:
        for path in filter(Path.exists, output.sidecars if output.written else ()):
            is_finished(path, output.sidecar_stamp, overwrite=output.delivery.overwrite)
        numbers = (
            number
            for number in output.numbers
            if False in [_is_finished(output, written) for written in output.cadence.span(range(number, number + 1))]
        )
        left += [replace(output, numbers=run) for run in runs_of(numbers)]
    if stills and stills[0].source is stills[-1].source and not stills[0].delivery.overwrite:
        _check_neighbours(stills, folder_of(stills[0].folder))
    return left


def _is_finished(output: StillsOutput, written: int) -> bool:
    path = output.path(written)
    return path.exists() and is_finished(path, output.stamp(written), overwrite=output.delivery.overwrite)


def _check_neighbours(runs: list[StillsOutput], folder: Folder) -> None:
    """A task also looks at the nearest frames of other tasks, so no two sets of settings can meet in a sequence."""
    output, whole = runs[0], runs[0].cadence.numbers
    own = set(chain.from_iterable(run.written for run in runs))
    others = folder.names - {output.path(number).name for number in own}
    first, last = min(own, default=0), max(own, default=0)
    sides: list[Iterable[int]] = [range(first - 1, whole.start - 1, -1), range(first, last), range(last, whole.stop)]
    for side in sides if others else ():
        for number in side:
            path = output.path(number)
            if path.name not in others or not (found := read_stamp(path)):
                continue
            expected = replace(found, job=output.job_digest, sampled_from=found.made_from)
            with suppress(InputError):  # this task's matte or shot file need not cover that frame
                expected = output.stamp(number)
            if expected.is_met_by(found):
                break
            if is_intact(path):
                raise conflict(path, found, expected.job)
