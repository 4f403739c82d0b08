"""A file under an output's name: finished, our own and damaged, or not ours to replace. Its stamp tells."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import OpenImageIO as oiio

from nitlift.colour.hdr import HDR_SPACES
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media import clips
from nitlift.media.stamp import FileStamp, is_intact, read_stamp

_REMEDY = "choose another output, or add --overwrite to redo what differs"
_BLOCK_BYTES = 1 << 20


def is_finished(path: Path, expected: FileStamp, *, overwrite: bool, is_scratch: bool = False) -> bool:
    """False if the file is absent, blank, or ours and past reading. Any other takes `overwrite`.

    A scratch file is nobody else's to change, so any change in it is damage.
    """
    if not path.exists():
        return False
    if not path.is_file():
        raise InputError(f"{path} exists and is not a file")
    found = read_stamp(path)
    if found and is_intact(path):
        if found != expected and not overwrite:
            raise conflict(path, found, expected.job)
        return found == expected
    if overwrite or is_scratch:
        return False
    if found and _decodes(path):
        raise InputError(f"{path} was changed after nitlift made it; {_REMEDY}")
    if not found and not _is_blank(path):
        raise InputError(f"{path} exists, and nitlift has no record of making it; {_REMEDY}")
    return False


def check_arrival(stamp: FileStamp | None, overwrite: bool, path: Path) -> None:
    """For a file that is there when a job comes to name its own: another job may have made it meanwhile."""
    if stamp is None:
        check_destinations([path], [], overwrite)
    elif not overwrite:
        is_finished(path, stamp, overwrite=False)


def conflict(path: Path, found: FileStamp, job: str) -> InputError:
    cause = "with other settings or another checkpoint" if found.job != job else "from another source, matte or trims"
    return InputError(f"{path} was made {cause}; {_REMEDY}")


def _is_blank(path: Path) -> bool:
    """Empty or all zeros, as a crashed file server leaves one. There is nothing in it to lose."""
    with path.open("rb") as file:
        return not any(block.strip(b"\0") for block in iter(partial(file.read, _BLOCK_BYTES), b""))


def _decodes(path: Path) -> bool:
    if path.suffix == ".json":
        with suppress(ValueError):
            return bool(json.loads(path.read_bytes()))
        return False
    if path.suffix.lower() in (*clips.WRITE_SUFFIXES, ".avif"):
        with suppress(InputError):
            return bool(clips.ClipSource(path, lambda line: None, HDR_SPACES["pq"]).numbers)  # whatever its tags
        return False
    picture = oiio.ImageBuf(str(path))
    is_read = picture.read(force=True)
    picture.geterror()  # an error never asked for is printed
    return bool(is_read)
