"""Matrix/TRC and grey ICC profiles (ICC.1:2022), taken by their numbers and never by their names."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nitlift.colour.hdr import HdrTransfer, tagged_hdr_space
from nitlift.colour.primaries import BT709, Primaries
from nitlift.colour.sdr import SDR_SPACES, SdrSpace, bt1886
from nitlift.colour.transfer import HLG_PEAK_NITS, PQ_PEAK_NITS, bt709_decode, hlg_decode, pq_decode, srgb_decode
from nitlift.media.frame import InputSpace
from nitlift.media.stills.faults import UnusableTag
from nitlift.media.stills.tags import TaggedCurve, cicp_space, power_curve, sdr_space, snap_primaries

CurveSamples = NDArray[np.float64]

_TAG = "ICC profile"
_CODES = np.linspace(0, 1, 4096)
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)
_CURVE_TOLERANCE = 0.001  # in light; sRGB and gamma 2.2 are 0.008 apart


@lru_cache(maxsize=4)  # the frames of a sequence then have equal spaces
def icc_space(profile: bytes) -> InputSpace | None:
    """None for a PQ or HLG profile whose primaries are unknown."""
    with _parsing():
        if b"cicp" in (tags := _tags(profile)):
            return cicp_space(tags[b"cicp"][8], tags[b"cicp"][9], f"{_TAG}'s cicp tag")
        tables, primaries = _tables_and_primaries(profile)
        curve = traced_curve(tables, _TAG)
    return tagged_hdr_space(curve, primaries) if isinstance(curve, str) else sdr_space(curve, primaries)


def shown_space(profile: bytes | None) -> SdrSpace:
    """How a viewer decodes a picture: by the profile's curves just as they are, or without a profile as sRGB."""
    if not profile:
        return SDR_SPACES["srgb"]
    with _parsing():
        tables, primaries = _tables_and_primaries(profile)
        traced_curve(tables, _TAG)  # for its checks
    return SdrSpace(partial(_look_up, torch.from_numpy(tables.clip(0, 1)).float().expand(3, -1)), primaries)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (struct.error, IndexError) as error:
        raise UnusableTag(f"{_TAG} (it is damaged)") from error


def _tags(profile: bytes) -> dict[bytes, memoryview]:
    magic, count = struct.unpack_from(">36x4s88xI", profile)
    if magic != b"acsp":
        raise UnusableTag(f"{_TAG} (it is damaged)")
    entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * count])
    return {name: memoryview(profile)[start : start + size] for name, start, size in entries}


def _tables_and_primaries(profile: bytes) -> tuple[CurveSamples, Primaries]:
    tags, is_grey, connection = _tags(profile), profile[16:20] == b"GRAY", profile[20:24]
    curve_names = [b"kTRC"] if is_grey else [b"rTRC", b"gTRC", b"bTRC"]
    colorant_names = [] if is_grey else [b"rXYZ", b"gXYZ", b"bXYZ"]
    if connection != b"XYZ " or not tags.keys() >= {*curve_names, *colorant_names}:
        raise UnusableTag(f"{_TAG} (it has no RGB matrix and curves)")
    tables = np.stack([_table(tags[name]) for name in curve_names])
    return tables, BT709 if is_grey else _primaries([tags[name] for name in colorant_names])


def _fixed_point(data: memoryview, start: int, count: int) -> CurveSamples:
    return np.array([value / 65536 for value in struct.unpack_from(f">{count}i", data, start)])


def _primaries(colorants: list[memoryview]) -> Primaries:
    red, green, blue = (_fixed_point(colorant, 8, 3) for colorant in colorants)
    xyz = np.stack([red, green, blue, red + green + blue])
    return snap_primaries((xyz[:, :2] / xyz.sum(axis=1, keepdims=True)).ravel().tolist(), _TAG)


def _table(tag: memoryview) -> CurveSamples:
    """A curve's light at `_CODES`."""
    if bytes(tag[:4]) == b"curv":
        (count,) = struct.unpack_from(">I", tag, 8)
        points = np.array(struct.unpack_from(f">{count}H", tag, 12), dtype=np.float64)
        if count < 2:
            return _CODES ** (float(points[0]) / 256 if count else 1.0)
        return np.asarray(np.interp(_CODES, np.linspace(0, 1, count), points / 65535))
    if bytes(tag[:4]) != b"para":
        raise UnusableTag(f"{_TAG} (a curve is of an unknown type)")
    (kind,) = struct.unpack_from(">H", tag, 8)
    given = _fixed_point(tag, 12, _PARAMETER_COUNTS[kind])
    g, a, b, c, d, e, f = np.concatenate([given, [0, 1, 0, 0, 0, 0, 0][len(given) :]])
    power = np.maximum(a * _CODES + b, 0) ** g
    return np.asarray(power + c if kind < 3 else np.where(d <= _CODES, power + e, c * _CODES + f))


def traced_curve(tables: CurveSamples, tag: str) -> TaggedCurve | HdrTransfer:
    """The known curve that tables of light at even codes trace, or else a look-up in them. PQ and HLG are named."""
    tables = np.stack([np.interp(_CODES, np.linspace(0, 1, len(table)), table) for table in tables])
    spans = tables[:, -1:] - tables[:, :1]
    if not np.isfinite(tables).all() or spans.min() < 0.01 or np.diff(tables).min() < -_CURVE_TOLERANCE:
        raise UnusableTag(f"{tag} (a curve does not rise)")
    tables = (tables - tables[:, :1]) / spans  # black point compensation: black stays black

    def traces(light: CurveSamples | Tensor) -> bool:
        return bool(np.abs(tables - np.asarray(light)).max() <= _CURVE_TOLERANCE)

    codes = torch.from_numpy(_CODES)
    hlg_display = hlg_decode(codes.expand(3, 1, -1))[0, 0] / HLG_PEAK_NITS
    hlg_scene = hlg_display ** (1 / 1.2)
    if traces(pq_decode(codes) / PQ_PEAK_NITS):
        return "pq"
    if traces(hlg_display) or traces(hlg_scene):
        return "hlg"
    if traces(srgb_decode(codes)):
        return srgb_decode
    if traces(bt709_decode(codes)):
        return bt1886  # the camera curve says "BT.709", and such pictures are graded on BT.1886
    middle = len(_CODES) // 2
    gamma = float(np.log(tables[0, middle]) / np.log(_CODES[middle]))
    if traces(_CODES**gamma):
        return power_curve(gamma, tag)
    return partial(_look_up, torch.from_numpy(tables).float().expand(3, -1))


def _look_up(tables: Tensor, signal: Tensor) -> Tensor:
    """Interpolate each channel in its own table. The last step runs on past white."""
    steps = tables.shape[1] - 1
    position = signal.clamp_min(0) * steps
    below = position.nan_to_num().clamp_max(steps - 1).long()
    index = below + torch.arange(3, device=signal.device)[:, None, None] * (steps + 1)
    flat = tables.flatten().to(signal)
    return torch.lerp(flat[index], flat[index + 1], position - below)
