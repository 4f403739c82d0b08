"""Our marked block in a Python file of the user's. It is edited as bytes, so every other byte stays."""

import codecs
import re
import shutil
from pathlib import Path

from nitlift.errors import InputError
from nitlift.files import atomic_write

_BEGIN = b"# >>> nitlift: written by `nitlift install`, removed by `nitlift uninstall` >>>"
_END = b"# <<< nitlift <<<"
_BLOCK = re.compile(rb"(\r?\n)?%b.*?%b[ \t]*(?:\r?\n)?" % (re.escape(_BEGIN), re.escape(_END)), re.DOTALL)


def with_block(text: bytes, lines: list[str]) -> bytes:
    """`text` with these lines as its block, where the old one was or else at the end. With no lines, it has none."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16, which Python does not run; save it as UTF-8")
    found = list(_BLOCK.finditer(text))
    if len(found) > 1 or not len(found) == text.count(_BEGIN) == text.count(_END):
        raise ValueError("the marks of its nitlift block were edited; delete what is left of the block")
    before, after = (text[: found[0].start()], text[found[0].end() :]) if found else (text, b"")
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    if not lines:
        joins_two_lines = found and after and not before.endswith(b"\n")
        return before + ((found[0][1] or b"") if joins_two_lines else b"") + after
    block = newline.join([_BEGIN, *map(str.encode, lines), _END, b""])
    return before + newline * bool(before) + block + after


def has_block(path: Path) -> bool:
    return path.is_file() and _BLOCK.search(path.read_bytes()) is not None


def edited(path: Path, lines: list[str]) -> bytes:
    try:
        return with_block(path.read_bytes() if path.exists() else b"", lines)
    except ValueError as error:
        raise InputError(f"cannot edit {path}: {error}") from error


def write_block(path: Path, lines: list[str]) -> None:
    """Through a link, and keeping the file's permissions."""
    text, target = edited(path, lines), path.resolve()
    with atomic_write(target) as scratch:
        scratch.write_bytes(text)
        if target.exists():
            shutil.copymode(target, scratch)
