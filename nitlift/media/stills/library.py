"""Calls into OpenImageIO, whose failures are return values, made to raise."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from nitlift.errors import Error
from nitlift.media.stills.faults import Unreadable

Samples = NDArray[Any]


@contextmanager
def open_picture(path: Path, format_name: str) -> Iterator[oiio.ImageInput]:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    with _utf8_name(path) as name:
        picture = oiio.ImageInput.open(name, config)
        if picture is None:
            raise damaged(take_error(oiio.geterror))
        try:
            if picture.format_name() != format_name:  # it tries every reader when the right one fails
                raise damaged("bad header")
            yield picture
        finally:
            picture.close()
            take_error(picture.geterror)  # an error never asked for is printed


@contextmanager
def open_bytes(data: bytes, format_name: str) -> Iterator[oiio.ImageInput]:
    """For a file that the library would misread as it stands. From Python it reads only from disk."""
    with TemporaryDirectory(prefix="nitlift-") as folder:
        copy = Path(folder, f"picture.{format_name}")
        try:
            copy.write_bytes(data)
        except OSError as error:
            raise Error(f"cannot write {copy}: {error.strerror}") from error
        with open_picture(copy, format_name) as picture:
            yield picture


def part_specs(picture: oiio.ImageInput) -> Iterator[oiio.ImageSpec]:
    part = 0
    while picture.seek_subimage(part, 0):
        yield picture.spec().copy()
        part += 1


def read_channels(picture: oiio.ImageInput, part: int, channels: range, kind: oiio.TypeDesc) -> Samples:
    """A (height, width, channels) array."""
    pixels = picture.read_image(part, 0, channels.start, channels.stop, kind)
    if pixels is None:
        raise damaged(take_error(picture.geterror))
    return pixels


def read_sampled(picture: oiio.ImageInput, step: int) -> Samples:
    """`[::step, ::step]` of a picture in scanlines."""
    spec, rows = picture.spec(), []
    for y in range(spec.y, spec.y + spec.height, step):
        if (row := picture.read_scanline(y, 0, spec.format)) is None:
            raise damaged(take_error(picture.geterror))
        rows.append(row[::step])
    return np.stack(rows)


def take_error(geterror: Callable[[], str]) -> str:
    """A message may quote a damaged file's bytes, which the binding then fails to decode."""
    try:
        return geterror()
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def damaged(detail: str) -> Unreadable:
    first_line = detail.strip().partition("\n")[0]
    printable = "".join(filter(str.isprintable, first_line))
    return Unreadable("the file is truncated or damaged" + (f" ({printable})" if printable else ""))


def write_parts(path: Path, format_name: str, specs: Sequence[oiio.ImageSpec], parts: Iterator[Samples]) -> None:
    """Raises OSError for the failures that the library reports. It ignores those met on closing."""
    output = oiio.ImageOutput.create(format_name)
    assert output is not None
    with _utf8_name(path) as name:
        ok = output.open(name, specs[0]) if len(specs) == 1 else output.open(name, tuple(specs))
        for index, (spec, pixels) in enumerate(zip(specs, parts, strict=True)):
            ok = ok and (index == 0 or output.open(name, spec, "AppendSubimage"))
            ok = ok and output.write_image(np.ascontiguousarray(pixels))
        ok = output.close() and ok
    detail = take_error(output.geterror)
    if not ok or detail:
        raise cut_short() from RuntimeError(detail)


def cut_short() -> OSError:
    return OSError(errno.EIO, "the file was cut short; is the disk full?")


@contextmanager
def _utf8_name(path: Path) -> Iterator[str]:
    """The library takes only UTF-8 names, so any other is reached through a link."""
    name = str(path)
    if name.encode(errors="replace").decode() == name:
        yield name
        return
    with TemporaryDirectory(prefix="nitlift-") as folder:
        link = Path(folder, "picture")
        link.symlink_to(path.absolute())
        yield str(link)
