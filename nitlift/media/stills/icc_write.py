"""A matrix/TRC ICC profile (ICC.1:2022), for a JPEG that has none. Ultra HDR requires one."""

import struct
from collections.abc import Iterable

import numpy as np

from nitlift.colour.primaries import BT709, Primaries, adaptation, to_xyz

SRGB_CURVE = (3, 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
"""The type of a parametric curve, and its parameters."""
ADOBE_RGB_CURVE = (0, 563 / 256)

_D50 = np.array([0.9642, 1.0, 0.8249])
_TO_D50 = adaptation(to_xyz(BT709).sum(1), _D50)


def icc_profile(primaries: Primaries, curve: tuple[float, ...]) -> bytes:
    name = "sRGB" if (primaries, curve) == (BT709, SRGB_CURVE) else "RGB by nitlift"
    tags = {b"desc": _text(name), b"cprt": _text("No copyright"), b"wtpt": _numbers(b"XYZ ", _D50)}
    tags[b"chad"] = _numbers(b"sf32", _TO_D50.ravel())
    for letter, colorant in zip((b"r", b"g", b"b"), (_TO_D50 @ to_xyz(primaries)).T, strict=True):
        tags[letter + b"XYZ"] = _numbers(b"XYZ ", colorant)
        tags[letter + b"TRC"] = _numbers(b"para", curve)  # the type is the upper half of a word
    table, data, start = b"", b"", 132 + 12 * len(tags)
    for signature, body in tags.items():
        table += struct.pack(">4sII", signature, start + len(data), len(body))
        data += body + bytes(-len(body) % 4)
    head = struct.pack(">I4xI12s6H4s28x", start + len(data), 0x04400000, b"mntrRGB XYZ ", 2026, 1, 1, 0, 0, 0, b"acsp")
    return (head + tags[b"wtpt"][8:]).ljust(128, b"\0") + len(tags).to_bytes(4) + table + data


def _numbers(kind: bytes, values: Iterable[float]) -> bytes:
    return kind + bytes(4) + b"".join(struct.pack(">i", round(65536 * value)) for value in values)


def _text(text: str) -> bytes:
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")
