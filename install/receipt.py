"""The record, inside a bundle, of what was installed with it; and a user's list of the folders that they named."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from nitlift.errors import InputError
from nitlift.files import atomic_write, read_text
from nitlift.install.places import Bundle, user_folder

FORMAT_VERSION = 1


@dataclass
class Receipt:
    bundle: Bundle
    hosts: dict[str, set[Path]] = field(default_factory=dict)
    """The files that each host needs. One goes when no host needs it."""
    digests: dict[Path, str] = field(default_factory=dict)
    """The SHA-256 of each that is wholly ours. The others hold a block."""
    made: set[Path] = field(default_factory=set)
    """Folders, and files for a block, that were not there before. They go if they end up empty."""

    @classmethod
    def read(cls, bundle: Bundle) -> "Receipt":
        if not bundle.receipt.exists():
            return cls(bundle)
        try:
            saved = json.loads(read_text(bundle.receipt))
            if (version := int(saved["version"])) == FORMAT_VERSION:
                return cls(
                    bundle,
                    {host: {_full(bundle, name) for name in names} for host, names in saved["hosts"].items()},
                    {_full(bundle, name): digest for name, digest in saved["digests"].items()},
                    {_full(bundle, name) for name in saved["made"]},
                )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{bundle.receipt} is damaged; delete it, and run `nitlift install` again") from error
        raise InputError(f"{bundle.receipt} has receipt format {version}; upgrade nitlift to read it")

    def write(self) -> None:
        def short(path: Path) -> str:  # a studio folder may be moved, or mounted elsewhere
            return (
                path.relative_to(self.bundle.folder) if path.is_relative_to(self.bundle.folder) else path
            ).as_posix()

        saved = {
            "version": FORMAT_VERSION,
            "hosts": {host: sorted(map(short, paths)) for host, paths in self.hosts.items()},
            "digests": {short(path): digest for path, digest in self.digests.items()},
            "made": sorted(map(short, self.made)),
        }
        with atomic_write(self.bundle.receipt) as scratch:
            scratch.write_text(json.dumps(saved, indent=2) + "\n")


def _full(bundle: Bundle, name: str) -> Path:
    return bundle.folder / name


def remembered_folders() -> list[Path]:
    """Those named with --into, so that `nitlift doctor` can find them."""
    listed = _list_file().read_bytes().splitlines() if _list_file().is_file() else []
    return [Path(os.fsdecode(line)) for line in listed[1:]]


def remember_folders(folders: Iterable[Path]) -> None:
    """Keeps those that still hold a bundle."""
    lines = [os.fsencode(folder) for folder in dict.fromkeys(folders) if Bundle(folder).receipt.exists()]
    if not lines:
        _list_file().unlink(missing_ok=True)
        return
    with atomic_write(_list_file()) as scratch:
        scratch.write_bytes(b"\n".join([b"nitlift folders %d" % FORMAT_VERSION, *lines, b""]))


def _list_file() -> Path:
    return user_folder().with_name("folders.txt")
