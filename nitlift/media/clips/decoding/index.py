"""The index of a clip: which packet holds each frame, when it is shown, and where decoding can start."""

from array import array
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from nitlift.errors import InputError
from nitlift.limits import MAX_FRAMES
from nitlift.media.clips.container import container_kind, damaged, fraction_of, open_video
from nitlift.media.clips.decoding.timing import Timing, timing_of
from nitlift.media.clips.packets import decode_labelled, video_packets

_UNKNOWN = -(2**63)
_FIELDS = ("pts", "dts", "duration", "position", "size", "is_key", "is_hidden")
_PACKET = np.dtype([(name, np.int64) for name in _FIELDS])
_ENTRY = np.dtype([(name, np.int64) for name in ("number", "ordinal", "timestamp", "position", "size")])

_ONE_FRAME_A_PACKET = ("h264", "hevc", "mpeg2video", "vp9", "av1")
_TRUE_TIMESTAMPS = ("mov", "matroska", "mxf", "mpegts")
_PROGRESSIVE_OR_UNKNOWN = (0, 1)  # AVFieldOrder
_FRAMES_CHECKED = 6  # enough to meet the first reordered frames


@dataclass(frozen=True)
class ClipIndex:
    frame_count: int
    number_of_packet: NDArray[np.int32]
    """By ordinal in the file: the frame that a packet decodes to, or -1."""
    first_ordinal: int
    """The first keyframe, before which nothing decodes."""
    entries: NDArray[np.void]
    """The keyframes that can be sought, by rising frame number."""
    timing: Timing
    undecodable_count: int
    """Frames at the head that lean on pictures from before the file begins."""

    def byte_span(self, numbers: range, file_bytes: int) -> range:
        """The part of the file that these frames are decoded from. An open GOP reaches a keyframe further."""
        keyframes, positions = self.entries["number"], self.entries["position"]
        first, last = (bisect_right(keyframes, number) for number in (numbers[0], numbers[-1]))
        start = int(positions[first - 2]) if first >= 2 else 0
        return range(start, int(positions[last + 1]) if last + 1 < len(positions) else file_bytes)


def index_clip(path: Path) -> ClipIndex:
    with open_video(path) as (container, video):
        packets = _list_packets(path, container, video)
        tick_seconds = fraction_of(video.time_base)
        stated_rates = [fraction_of(rate) for rate in (video.guessed_rate, video.average_rate) if rate]
        kind, decoder = container_kind(container), video.codec_context
        reorders = not decoder.codec.intra_only
        # H.264 may give each field a packet of its own.
        has_fields = decoder.name == "h264" and decoder.field_order not in _PROGRESSIVE_OR_UNKNOWN
        is_plain = kind in _TRUE_TIMESTAMPS and decoder.codec.canonical_name in _ONE_FRAME_A_PACKET

    first = int(packets["is_key"].argmax()) if reorders else 0
    order = np.flatnonzero(packets["is_hidden"] == 0)
    undecodable_count = 0
    if reorders and len(order):
        shown = order
        with closing(_decoded_order(path, first)) as decoded:
            head = np.fromiter(islice(decoded, _FRAMES_CHECKED), np.int64)
            order = _timestamp_order(packets, first, head) if is_plain and not has_fields else head[:0]
            if not len(order):
                order = np.append(head, np.fromiter(decoded, np.int64))
                order = order[np.sort(np.unique(order, return_index=True)[1])]
        if len(order):
            times = packets["pts"][shown]
            early = (shown < first) | ((times != _UNKNOWN) & (times < packets["pts"][order[0]]))
            undecodable_count = int((early & ~np.isin(shown, order)).sum())
    if not len(order):
        raise damaged(path, "no frame decodes")

    number_of_packet = np.full(len(packets), -1, np.int32)
    number_of_packet[order] = np.arange(len(order))
    timing = _timing(packets, order, tick_seconds, stated_rates, stores_pts=kind != "avi")
    entries = _entries(packets, number_of_packet)
    return ClipIndex(len(order), number_of_packet, first, entries, timing, undecodable_count)


def _list_packets(path: Path, container: InputContainer, video: VideoStream) -> NDArray[np.void]:
    too_long = InputError(f"{path} is past the limit of {MAX_FRAMES} frames")
    if video.frames > MAX_FRAMES:
        raise too_long
    kind, file_bytes = container_kind(container), path.stat().st_size
    table_rows = len(video.index_entries)
    listed = {"mov": table_rows, "avi": table_rows, "mxf": video.duration or 0}.get(kind, 0)
    # The sample table of ProRes or DNxHR says all there is to know, and saves reading many gigabytes.
    from_table = kind == "mov" and video.codec_context.codec.intra_only and 0 < listed == video.frames
    values = array("q")
    for count, row in enumerate(_table_rows(video) if from_table else _demuxed_rows(path, container, video)):
        if count == MAX_FRAMES:
            raise too_long
        values.extend(_UNKNOWN if value is None else value for value in row)
    if not values:
        raise damaged(path, "it holds no frames")
    packets = np.frombuffer(values, _PACKET)
    if len(packets) < listed or (from_table and (packets["position"] + packets["size"]).max() > file_bytes):
        raise damaged(path, "it lists frames that it does not hold")
    return packets


def _table_rows(video: VideoStream) -> Iterator[tuple[int | None, ...]]:
    end = (video.start_time or 0) + (video.duration or 0)
    for entry in video.index_entries:
        until_end = max(0, end - entry.timestamp)  # only the last frame's duration is used
        yield entry.timestamp, entry.timestamp, until_end, entry.pos, entry.size, True, entry.is_discard


def _demuxed_rows(path: Path, container: InputContainer, video: VideoStream) -> Iterator[tuple[int | None, ...]]:
    for packet in video_packets(container, video):
        if packet.is_corrupt:
            raise damaged(path, "part of a frame is missing")
        yield (
            packet.pts,
            packet.dts,
            packet.duration,
            packet.pos,
            packet.size,
            packet.is_keyframe,
            packet.is_discard,
        )


def _decoded_order(path: Path, first: int) -> Generator[int, None, None]:
    with open_video(path) as (container, video):
        packets = islice(video_packets(container, video), first, None)
        for number, (ordinal, picture) in enumerate(decode_labelled(video, packets, first, works_ahead=True)):
            if picture.is_corrupt:
                raise damaged(path, f"frame {number} does not decode")
            yield ordinal


def _timestamp_order(packets: NDArray[np.void], first: int, head: NDArray[np.int64]) -> NDArray[np.int64]:
    """Ordinals in presentation order: none if the timestamps are faulty or the decoded `head` differs."""
    ordinals = np.flatnonzero(packets["is_hidden"][first:] == 0) + first
    pts, dts = packets["pts"][ordinals], packets["dts"][ordinals]
    if not len(head) or (pts == _UNKNOWN).any() or (np.diff(dts[dts != _UNKNOWN]) < 0).any():
        return head[:0]
    order = ordinals[np.argsort(pts)]
    order = order[packets["pts"][order] >= packets["pts"][head[0]]]
    agrees = _rises(packets["pts"][order]) and np.array_equal(order[:_FRAMES_CHECKED], head)
    return order if agrees else head[:0]


def _rises(timestamps: NDArray[np.int64]) -> bool:
    return bool((timestamps != _UNKNOWN).all() and (np.diff(timestamps) > 0).all())


def _timing(
    packets: NDArray[np.void],
    order: NDArray[np.int64],
    tick_seconds: Fraction,
    stated_rates: list[Fraction],
    stores_pts: bool,
) -> Timing:
    pts, dts = packets["pts"][order], packets["dts"][np.sort(order)]
    last_ticks = max(0, int(packets["duration"][order[-1]]))
    if stores_pts and _rises(pts):
        return timing_of(pts, last_ticks, tick_seconds, stated_rates)
    if _rises(dts):
        return timing_of(dts, last_ticks, tick_seconds, stated_rates)
    # The clock is absent or jumps back, as in joined transport streams: run on evenly from the first frame.
    return timing_of(np.maximum(pts[:1], 0), 0, tick_seconds, stated_rates)


def _entries(packets: NDArray[np.void], number_of_packet: NDArray[np.int32]) -> NDArray[np.void]:
    """After a seek a keyframe is known by its position, so it must lie beyond every packet before it."""
    position = packets["position"]
    timestamp = np.where(packets["dts"] == _UNKNOWN, packets["pts"], packets["dts"])
    is_furthest = np.append(False, position[1:] > np.maximum.accumulate(position)[:-1])
    usable = (packets["is_key"] == 1) & (number_of_packet > 0) & (timestamp != _UNKNOWN) & is_furthest
    ordinals = np.flatnonzero(usable)
    ordinals = ordinals[np.argsort(number_of_packet[ordinals])]
    columns = (
        number_of_packet[ordinals],
        ordinals,
        timestamp[ordinals],
        position[ordinals],
        packets["size"][ordinals],
    )
    return np.stack(columns, axis=1).astype(np.int64).view(_ENTRY).ravel()
