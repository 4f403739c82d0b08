"""The page's tables of what a programme holds: its tracks and its shots."""

from collections.abc import Sequence
from typing import NamedTuple

from av.audio.stream import AudioStream

from nitlift.media.clips.container import main_video, open_clip
from nitlift.media.clips.timecode import Timecode
from nitlift.media.light_levels import whole_levels
from nitlift.report.checks import Check
from nitlift.report.footage import Footage
from nitlift.report.inspection import Findings

MAX_SHOTS_LISTED = 3000


class Tracks(NamedTuple):
    picture: str
    sound: list[str]


class ShotRow(NamedTuple):
    picture: str | None
    frames: str
    timecodes: tuple[str, str] | None
    max_cll: int
    max_fall: int
    mean_nits: float
    black_nits: float
    checks: list[Check]
    """Those that name one of its frames."""


def tracks_of(footage: Footage) -> Tracks:
    source, number = footage.locate(0)
    path = source.path(number)
    if not (clip := source.clip):
        return Tracks(f"{path.suffix[1:].upper()}, {footage.at(0).size}", [])
    with open_clip(path) as container:
        video = main_video(container)
        assert video
        header = video.codec_context
        parts = [
            f"{header.codec.canonical_name} {header.profile or ''}".strip(),
            f"{header.width}x{header.height}",
            header.pix_fmt,
            f"{float(clip.rate):.5g} frames a second",
            header.bit_rate and f"{header.bit_rate / 1e6:.3g} Mb/s",
            f"{float(len(clip.numbers) / clip.rate):.2f} s",
        ]
        return Tracks(_listed(parts), list(map(_sound, container.streams.audio)))


def shot_rows(findings: Findings, checks: list[Check]) -> list[ShotRow]:
    footage, columns, rows = findings.footage, findings.columns, []
    for shot, stop in zip(findings.shots[:MAX_SHOTS_LISTED], [*findings.cuts, len(footage)], strict=False):
        span = slice(shot.first, stop)
        first, last = (
            shot.first_timecode or _elapsed(footage, shot.first),
            shot.last_timecode or _elapsed(footage, stop - 1),
        )
        rows.append(
            ShotRow(
                shot.picture,
                "-".join(map(footage.label, dict.fromkeys((shot.first, stop - 1)))),
                (first, last) if first and last else None,
                *whole_levels(columns["MaxCLL"][span].max(), columns["MaxFALL"][span].max()),
                float(columns["ALL"][span].mean()),
                float(columns["black"][span].min()),
                [check for check in checks if len(set(check.verdict.failed.searchsorted([shot.first, stop]))) > 1],
            )
        )
    return rows


def _elapsed(footage: Footage, position: int) -> str | None:
    """A clip without a timecode counts from 00:00:00:00."""
    source, number = footage.locate(position)
    return Timecode(0, max(1, round(source.rate)), 0).after(number) if source.rate else None


def _sound(stream: AudioStream) -> str:
    header = stream.codec_context
    if header is None:
        return "an unknown codec"
    seconds = stream.duration and stream.time_base and stream.duration * stream.time_base
    return _listed(
        [
            header.codec.canonical_name,
            header.layout.name,
            f"{header.sample_rate / 1000:g} kHz",
            stream.language != "und" and stream.language,
            seconds and f"{float(seconds):.2f} s",
        ]
    )


def _listed(parts: Sequence[object]) -> str:
    return ", ".join(str(part) for part in parts if part)
