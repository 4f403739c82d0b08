"""HDR10+ (SMPTE ST 2094-40), profile A: each shot's statistics, as a message in the stream or as JSON beside it.

A shot is described only once it has ended. Until then its frames' light is kept in a `Tally`. Tallies hold whole
numbers, so they add up to the same however the frames were divided among jobs.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import Error, InputError
from nitlift.files import CheckExisting, atomic_write, read_text
from nitlift.kernels.light_counts import BIN_NITS, light_counts
from nitlift.media.frame import OutputSpace
from nitlift.media.stamp import FileStamp, header_spans, seal

UNITS_A_NIT = 10
PERCENTILES = (1, 25, 50, 75, 90, 95)
"""The slots of the distribution that hold the percentile of their own number."""

_SLOTS = (1, 5, 10, 25, 50, 75, 90, 95, 99)
_DIM_NITS = 100
_T35_HEADER = b"\xb5\x00\x3c\x00\x01\x04"  # country, provider, provider's code and application, in ITU-T T.35
_VALUE_BITS = 17
_LINE = re.compile(rb"nitlift hdr10plus 1 ([A-Za-z0-9+/=]+);")


class Statistics(NamedTuple):
    """Levels are in tenths of a nit. All but `max_scl` and slots 5 and 10 are of each pixel's largest channel."""

    max_scl: tuple[int, ...]
    average: int
    distribution: dict[int, int]

    def payload(self) -> bytes:
        """One window, no targeted display and no curve."""
        slots = "".join(f"{slot:07b}{value:0{_VALUE_BITS}b}" for slot, value in self.distribution.items())
        levels = "".join(f"{value:0{_VALUE_BITS}b}" for value in (*self.max_scl, self.average))
        bits = f"{1:08b}{1:02b}{0:028b}{levels}{len(self.distribution):04b}{slots}{0:013b}"
        return _T35_HEADER + (int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8))

    @classmethod
    def in_sample(cls, sample: bytes, *, is_escaped: bool) -> "Statistics | None":
        """Those of a coded picture, of profile A or B. HEVC escapes its messages, and AV1 does not."""
        if (start := sample.find(_T35_HEADER)) < 0:
            return None
        data = sample[start + len(_T35_HEADER) :][:100]
        bits = "".join(f"{byte:08b}" for byte in (data.replace(b"\0\0\3", b"\0\0") if is_escaped else data))
        if not (fields := re.match(r"0{7}.01.{27}0(.{17})(.{17})(.{17})(.{17})(.{4})((?:.{24})*)", bits)):
            return None
        *max_scl, average, count = (int(field, 2) for field in fields.groups()[:5])
        slots = re.findall("(.{7})(.{17})", fields[6])[:count]
        return cls(tuple(max_scl), average, {int(slot, 2): int(value, 2) for slot, value in slots})


@dataclass(frozen=True)
class Tally:
    """The light of frames that follow each other within a shot."""

    starts_shot: bool
    frame_count: int
    dim_pixels: int
    peaks: NDArray[np.int64]
    """The highest red, green and blue, and the highest of the frames' 99.99th percentiles of luminance."""
    counts: NDArray[np.int64]
    """Of the largest channel, for each of `BIN_NITS`."""

    @classmethod
    def of(cls, pq_picture: Tensor | YCbCrPicture, space: OutputSpace, *, starts_shot: bool) -> "Tally":
        assert space.primaries
        largest, luminance, peak_nits = light_counts(pq_picture, space.primaries)
        peaks = np.rint(UNITS_A_NIT * np.append(peak_nits, _percentile_nits(luminance, 99.99))).astype(np.int64)
        return cls(starts_shot, 1, int(luminance[BIN_NITS < _DIM_NITS].sum()), peaks, largest)

    def statistics(self) -> Statistics:
        *max_scl, top_luminance = self.peaks.tolist()
        pixels, brightest = int(self.counts.sum()), max(max_scl)

        def level(nits: float) -> int:
            return min(round(UNITS_A_NIT * nits), brightest)  # the middle of the top bin may be above all in it

        values = {slot: level(_percentile_nits(self.counts, slot)) for slot in PERCENTILES}
        values[5], values[10] = min(top_luminance, brightest), round(100 * self.dim_pixels / pixels)
        values[99] = level(_percentile_nits(self.counts, 99.98))
        average = level(float((self.counts * BIN_NITS).sum()) / pixels)
        return Statistics(tuple(max_scl), average, {slot: values[slot] for slot in _SLOTS})

    def pack(self) -> str:
        numbers = np.concatenate([[self.starts_shot, self.frame_count, self.dim_pixels], self.peaks, self.counts])
        return base64.b64encode(zlib.compress(numbers.astype("<i8").tobytes(), 1)).decode()

    @classmethod
    def unpack(cls, text: str) -> "Tally":
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8")
        return cls(bool(numbers[0]), int(numbers[1]), int(numbers[2]), numbers[3:7], numbers[7:])

    @property
    def line(self) -> str:
        """For a still's header. With it, a job that resumes or joins a sequence need not decode the still."""
        return f"nitlift hdr10plus 1 {self.pack()};"

    @classmethod
    def in_header(cls, still: Path) -> "Tally":
        try:
            with still.open("rb") as file:
                return cls.unpack(next(line for _, data in header_spans(file) for line in _LINE.findall(data)).decode())
        except (StopIteration, ValueError, zlib.error) as error:
            raise Error(f"{still} has no statistics for HDR10+; run the job again") from error


class Shots:
    """Takes the tallies of a programme in order, and keeps one for each shot."""

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self.tallies: list[Tally] = []
        for tally in tallies:
            self.add(tally)

    def add(self, tally: Tally) -> None:
        if self.tallies and not tally.starts_shot:
            last = self.tallies.pop()
            sums = last.frame_count + tally.frame_count, last.dim_pixels + tally.dim_pixels
            tally = Tally(last.starts_shot, *sums, np.maximum(last.peaks, tally.peaks), last.counts + tally.counts)
        self.tallies.append(tally)

    def payloads(self) -> list[bytes]:
        """One for each frame."""
        return [each for shot in self.tallies for each in [shot.statistics().payload()] * shot.frame_count]

    def write_json(self, path: Path, stamp: FileStamp, check_existing: CheckExisting | None) -> None:
        """In the form that x265 and hdr10plus_tool read, with a line for each frame."""
        counts = [shot.frame_count for shot in self.tallies]
        starts = [0, *accumulate(counts[:-1])]
        head = {
            "JSONInfo": {"HDR10plusProfile": "A", "Version": "1.0"},
            "ToolInfo": {"Tool": "nitlift", "Version": version("nitlift"), "Stamp": stamp.text},
            "SceneInfoSummary": {"SceneFirstFrameIndex": starts, "SceneFrameNumbers": counts},
        }
        with atomic_write(path, check_existing) as scratch:
            with scratch.open("w", encoding="ascii", newline="\n") as file:
                file.write(json.dumps(head)[:-1] + ', "SceneInfo": [')
                for position, entry in enumerate(self._entries()):
                    file.write("," * bool(position) + "\n" + json.dumps(entry | {"SequenceFrameIndex": position}))
                file.write("\n]}\n")
            seal(scratch)

    def _entries(self) -> Iterator[dict[str, Any]]:
        for number, shot in enumerate(self.tallies):
            max_scl, average, values = shot.statistics()
            distribution = {"DistributionIndex": list(values), "DistributionValues": list(values.values())}
            levels = {"AverageRGB": average, "LuminanceDistributions": distribution, "MaxScl": max_scl}
            entry = {"LuminanceParameters": levels, "NumberOfWindows": 1, "TargetedSystemDisplayMaximumLuminance": 0}
            yield from (entry | {"SceneFrameIndex": index, "SceneId": number} for index in range(shot.frame_count))


def read_json(path: Path) -> Sequence[Statistics]:
    """Each frame's."""

    def statistics(levels: dict[str, Any]) -> Statistics:
        (red, green, blue), table = map(int, levels["MaxScl"]), levels["LuminanceDistributions"]
        slots = zip(map(int, table["DistributionIndex"]), map(int, table["DistributionValues"]), strict=True)
        return Statistics((red, green, blue), int(levels["AverageRGB"]), dict(slots))

    text = read_text(path)
    try:
        return [statistics(entry["LuminanceParameters"]) for entry in json.loads(text)["SceneInfo"]]
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not HDR10+ metadata") from error


def json_beside(first: Path, last: Path) -> Path:
    """Given the first and last files of a programme.

    >>> json_beside(Path("a.mov"), Path("a.mov")).name, json_beside(Path("v2.0001.dpx"), Path("v2.0048.dpx")).name
    ('a.mov.hdr10plus.json', 'v2.0001-0048.dpx.hdr10plus.json')
    """
    parts = zip(*(re.split("([0-9]+)", path.name) for path in (first, last)), strict=False)
    name = "".join(f"{one}-{other}" if one != other and one.isdigit() else one for one, other in parts)
    return first.with_name(f"{name}.hdr10plus.json")


def _percentile_nits(counts: NDArray[np.int64], percent: float) -> float:
    return float(BIN_NITS[np.searchsorted(counts.cumsum(), percent / 100 * counts.sum())])
