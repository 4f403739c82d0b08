"""Writing a set of text files that belong together."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from nitlift.files import atomic_write, check_destinations


def write_texts(texts: Mapping[Path, str], sources: Sequence[Path], *, overwrite: bool) -> None:
    """None takes its name until all are written. One that is there already, byte for byte, is left alone."""
    with ExitStack() as stack:
        for path in check_texts(texts, sources, overwrite=overwrite):
            stack.enter_context(atomic_write(path)).write_bytes(texts[path].encode())


def check_texts(texts: Mapping[Path, str], sources: Sequence[Path], *, overwrite: bool) -> list[Path]:
    """Refuse what `write_texts` would refuse. Returns the files that would change."""
    changed = [path for path, text in texts.items() if not _holds(path, text)]
    check_destinations(changed, list(sources), overwrite)
    return changed


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()
