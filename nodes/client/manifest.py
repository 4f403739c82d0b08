"""What `nitlift install` wrote beside these scripts. The format is that of `ofx_bridge/records.py`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import parse_qsl

from . import ScriptError

VERSION = "1"
RESOURCES = Path(__file__).parents[3]
"""The folder that holds the archive of these scripts."""


@dataclass
class Declaration:
    """One node."""

    fields: dict[str, str]
    parameters: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def converts(self) -> bool:
        """Whether it is SDR to HDR, whose source can be analysed and baked."""
        return self.fields["id"] == "org.nitlift.sdrtohdr"

    def keys(self, parameter: str) -> list[str]:
        """Of a choice, in the order of its menu."""
        return [key for name, key in self.parameters.get(parameter, {}).items() if name.startswith("key.")]


def records(kind: str) -> list[dict[str, str]]:
    return [fields for found, fields in _read() if found == kind]


def declarations() -> list[Declaration]:
    nodes = []
    for kind, fields in _read():
        if kind == "node":
            nodes.append(Declaration(fields))
        elif kind == "parameter":
            nodes[-1].parameters[fields["name"]] = fields
    return nodes


@lru_cache(maxsize=None)  # noqa: UP033 - 3.7 has no functools.cache
def _read() -> list[tuple[str, dict[str, str]]]:
    return [*_read_file(RESOURCES / "manifest.txt"), *_read_file(RESOURCES / "scripts.txt")]


def _read_file(path: Path) -> list[tuple[str, dict[str, str]]]:
    try:
        lines = [line.partition(" ") for line in path.read_text("utf-8-sig", "surrogateescape").splitlines() if line]
    except OSError as error:
        raise ScriptError(f"cannot read {path}: {error.strerror}; run `nitlift install` again") from error
    found = [
        (kind, dict(parse_qsl(query, keep_blank_values=True, errors="surrogateescape"))) for kind, _, query in lines
    ]
    if not found or found[0][1].get("version") != VERSION:
        raise ScriptError(f"{path} is not of format {VERSION}; run `nitlift install` again, and restart the host")
    return found
