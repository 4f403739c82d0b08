"""`--resume`: what is finished, what is damaged, and what must not be mixed. The files' own stamps tell."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import OpenImageIO as oiio

from nitlift.errors import InputError
from nitlift.files import Folder
from nitlift.media import clips
from nitlift.media.stamp import Stamp, is_intact, read_stamp
from nitlift.render.frame_range import runs_of
from nitlift.render.outputs import ClipOutput, Output, StillsOutput

_REMEDY = "choose another output, or add --overwrite to redo what differs"


def unfinished(outputs: list[Output], folder_of: Callable[[Path], Folder]) -> list[Output]:
    """The outputs, without the frames that are finished. Refuses before anything is written."""
    stills = [output for output in outputs if isinstance(output, StillsOutput)]
    left: list[Output] = [
        output
        for output in outputs
        if isinstance(output, ClipOutput)
        and not is_finished(output.paths[0], output.stamp, overwrite=output.delivery.overwrite)
    ]
    for output in stills:
        numbers = (
            number
            for number in output.numbers
            if not output.path(number).exists()
            or not is_finished(output.path(number), output.stamp(number), overwrite=output.delivery.overwrite)
        )
        left += [replace(output, numbers=run) for run in runs_of(numbers)]
    if stills and stills[0].source is stills[-1].source and not stills[0].delivery.overwrite:
        _check_neighbours(stills, folder_of(stills[0].folder))
    return left


def is_finished(path: Path, expected: Stamp, *, overwrite: bool) -> bool:
    """False if the file is absent or damaged. One that is sound but not what is asked for takes `overwrite`."""
    if not path.exists():
        return False
    if not path.is_file():
        raise InputError(f"{path} exists and is not a file")
    found = read_stamp(path)
    if found == expected:
        return is_intact(path)
    if not overwrite and (is_intact(path) if found else _is_readable(path)):
        raise conflict(path, found, expected.job)
    return False


def conflict(path: Path, found: Stamp | None, job: str) -> InputError:
    if found is None:
        return InputError(f"{path} exists, and nitlift has no record of making it; {_REMEDY}")
    cause = "with other settings or another checkpoint" if found.job != job else "from another source, matte or trims"
    return InputError(f"{path} was made {cause}; {_REMEDY}")


def _check_neighbours(runs: list[StillsOutput], folder: Folder) -> None:
    """A task also looks at the nearest frames of other tasks, so no two sets of settings can meet in a sequence."""
    output, whole = runs[0], runs[0].source.numbers
    own = set(chain.from_iterable(run.numbers for run in runs))
    others = folder.names - {output.path(number).name for number in own}
    first, last = min(own), max(own)
    sides: list[Iterable[int]] = [range(first - 1, whole.start - 1, -1), range(first, last), range(last, whole.stop)]
    for side in sides if others else ():
        for number in side:
            path = output.path(number)
            if path.name not in others or not (found := read_stamp(path)):
                continue
            expected = found._replace(job=output.job_digest)
            with suppress(InputError):  # this task's matte or shot file need not cover that frame
                expected = output.stamp(number)
            if found == expected:
                break
            if is_intact(path):
                raise conflict(path, found, expected.job)


def _is_readable(path: Path) -> bool:
    if path.suffix.lower() in clips.WRITE_SUFFIXES:
        with suppress(InputError):
            return bool(clips.ClipSource(path, lambda line: None).numbers)
        return False
    picture = oiio.ImageBuf(str(path))
    is_read = picture.read(force=True)
    picture.geterror()  # an error never asked for is printed
    return bool(is_read)
