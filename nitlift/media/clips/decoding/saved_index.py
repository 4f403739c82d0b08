"""A clip's index in a file, so that the tasks of a farm need not each read the whole clip."""

import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np

from nitlift.files import atomic_write
from nitlift.media.clips.decoding.index import ClipIndex
from nitlift.media.clips.decoding.timing import Timing

FORMAT_VERSION = 1


def save_index(index: ClipIndex, path: Path) -> None:
    timing = index.timing
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            counts=[FORMAT_VERSION, index.frame_count, index.first_ordinal, index.undecodable_count],
            number_of_packet=index.number_of_packet,
            entries=index.entries,
            fractions=[str(value) for value in (timing.rate, timing.start_seconds, timing.tick_seconds)],
            ticks=[] if timing.ticks is None else timing.ticks,
        )


def load_index(path: Path) -> ClipIndex | None:
    """None if it is absent or damaged: it can always be made again."""
    try:
        with np.load(path) as saved:
            version, frame_count, first_ordinal, undecodable_count = saved["counts"].tolist()
            rate, start_seconds, tick_seconds = map(Fraction, saved["fractions"].tolist())
            timing = Timing(rate, start_seconds, tick_seconds, saved["ticks"] if saved["ticks"].size else None)
            packets, entries = saved["number_of_packet"], saved["entries"]
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
    index = ClipIndex(frame_count, packets, first_ordinal, entries, timing, undecodable_count)
    return index if version == FORMAT_VERSION else None
