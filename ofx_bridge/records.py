"""The lines of the manifest and the pipes: a kind, a space, and URL-encoded fields. `plugin/record.h` is the twin."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

VERSION = 1
"""Of the manifest and of the messages."""


class Record(NamedTuple):
    kind: str
    fields: dict[str, str]


def encode(kind: str, fields: Mapping[str, object]) -> bytes:
    """One line.

    >>> encode("node", {"label": "A & B", "opaque": True})
    b'node label=A %26 B&opaque=1\\n'
    """
    plain = {key: int(value) if isinstance(value, bool) else value for key, value in fields.items()}
    return f"{kind} {urlencode(plain, safe=' /:,()', errors='surrogateescape', quote_via=quote)}\n".encode()


def decode(line: bytes) -> Record:
    kind, _, query = line.decode("utf-8-sig", "surrogateescape").rstrip("\r\n").partition(" ")
    return Record(kind, dict(parse_qsl(query.replace("+", "%2B"), keep_blank_values=True, errors="surrogateescape")))
