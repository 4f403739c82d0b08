"""All that a clip has beside its picture, carried into another as far as that can hold it. The rest is named."""

from __future__ import annotations

import heapq
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.packet import Packet
from av.stream import Disposition, Stream
from av.subtitles.stream import SubtitleStream
from av.video.stream import VideoStream

from nitlift.errors import InputError
from nitlift.media.clips.container import (
    blaming,
    codec_name,
    container_kind,
    copy_labels,
    fraction_of,
    labels_of,
    main_video,
    open_clip,
    packet_of,
    side_tracks,
    track_name,
)
from nitlift.media.clips.decoding.clip_source import ClipSource
from nitlift.media.clips.decoding.framing import ST3D_MODES
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.target import Target
from nitlift.media.clips.patches.boxes import complete_language
from nitlift.media.clips.tracks import captions
from nitlift.media.clips.tracks.audio import Sound, Span, channel_names, sound_seconds
from nitlift.media.clips.tracks.geotags import is_geotag, is_geotagged_photo
from nitlift.media.clips.tracks.subtitles import can_carry, carry_subtitles, is_forced
from nitlift.media.frame import Note
from nitlift.media.stamp import without_stamps

# These describe the file that held the picture, and not the programme.
_TECHNICAL_TAGS = re.compile(
    r"(major_brand|minor_version|compatible_brands|encoder|encoder-\w+|software|timecode|duration|modification_date"
    r"|company_name|product_\w+|toolkit_version\w*|application_platform|\w*(uid|umid|_ul)|time_reference)",
    re.IGNORECASE,
)
_MXF_PREFIX = "comment_"
_MXF_NAMES = {"title": "material_package_name"}
_COVERS = {"mjpeg": (".jpg", "image/jpeg"), "png": (".png", "image/png")}
_MILLISECOND = Fraction(1, 1000)
_ENCODER_PADDING_SECONDS = Fraction(1, 20)  # lossy sound starts and ends with up to this much that is not programme


def by_time(packet: Packet[Any]) -> Fraction:
    return (packet.dts or 0) * fraction_of(packet.time_base)


def framing_boxes(target: Target, size: tuple[int, int]) -> dict[bytes, bytes]:
    """For `add_boxes`, given the coded size."""
    original, boxes = target.original, {}
    if original and original.crop:
        boxes[b"clap"] = original.crop.clean_aperture(*size)
    if original and original.stereo_mode in ST3D_MODES and target.wrapper.muxer == "mp4":
        boxes[b"st3d"] = bytes([0, 0, 0, 0, ST3D_MODES[original.stereo_mode]])
    return boxes


def check_carrying(target: Target) -> None:
    """Refuse, before any work, a rate or sound that the container cannot take."""
    rates, original = target.wrapper.rates, target.original
    if rates and (target.rate not in rates or (original and not original.is_evenly_timed)):
        choices = ", ".join(f"{float(rate):.5g}" for rate in sorted(rates))
        raise InputError(f"{target.path.suffix} takes a constant rate of {choices} frames a second; write .mov")
    if original and original.other_tracks:
        with open_clip(original.file) as source, av.open(io.BytesIO(), "w", target.wrapper.muxer) as output:
            Sound(source, output, target, Span(Fraction(0), None, None), lambda line: None)


class Carried:
    """Adds to `output`, which has its picture track. `packets` are those of the other tracks, in order of time."""

    def __init__(
        self,
        stack: ExitStack,
        target: Target,
        output: OutputContainer,
        video: VideoStream,
        timecode: str | None,
        note: Note,
    ) -> None:
        self._target, self._output, self._note = target, output, note
        self.packets: Iterator[Packet[Any]] = iter(())
        self.delay_seconds = Fraction(0)
        """Of the first frame, where the sound starts before it."""
        self._tags: dict[str, str] = {}
        self._tracks: list[Stream] = []
        """The source's sound and then its subtitles, as far as they are carried."""
        self._dropped: list[str] = []
        if original := target.original:
            self._carry(stack, original, video, target.times)
        comment = " ".join(filter(None, (self._tags.get("comment"), target.stamp.text if target.stamp else "")))
        for name, value in (self._tags | ({"comment": comment} if comment else {})).items():
            is_renamed = target.wrapper.muxer == "mxf" and name != "creation_time"
            output.metadata[_MXF_NAMES.get(name, _MXF_PREFIX + name) if is_renamed else name] = value
        if timecode and "timecode" in target.wrapper.holds:
            output.metadata["timecode"] = timecode
        elif timecode:
            self._dropped.append("timecode")

    def finish(self, written: Path | None) -> None:
        """Once the output is closed, and while the source is open. Only the file tells what its muxer has kept."""
        dropped = self._dropped
        if written and self._target.wrapper.muxer == "mov":
            with written.open("rb+") as movie:
                for index, track in enumerate(self._tracks, 1):
                    complete_language(movie, index, labels_of(track).get("language", ""))
        if written and (self._tags or self._tracks):
            with open_clip(written) as result:
                kept = _descriptive_tags(result).keys() | ({"title"} if container_kind(result) == "mpegts" else set())
                dropped += [f"the tag {name}" for name in self._tags if name not in kept]
                for own, new in zip(self._tracks, (*result.streams.audio, *result.streams.subtitles), strict=False):
                    dropped += [f"the {lost} of {track_name(own)}" for lost in _losses(own, new)]
        if dropped:
            self._note(f"dropped from {self._target.path.suffix or 'standard'} output: {', '.join(dropped)}")

    def _carry(self, stack: ExitStack, original: ClipSource, video: VideoStream, timeline: FrameTimes) -> None:
        path, holds = original.file, self._target.wrapper.holds
        source = stack.enter_context(open_clip(path))
        span = self._span(original, source, timeline)
        self.delay_seconds = timeline.start_seconds - span.origin_seconds
        self._tags = self._without_geotags(_descriptive_tags(source))
        for track in source.streams:  # for the note: `copy_labels` leaves a position out
            self._without_geotags(track.metadata)
        copy_labels(main_video(source) or video, video)
        self._carry_framing(original, video)
        self._carry_chapters(source, span)
        sound, subtitles, covers = Sound(source, self._output, self._target, span, self._note), [], []
        tracks = side_tracks(source)
        caption_track = next((track for track in tracks if codec_name(track) == captions.TRACK_CODEC), None)
        for track in tracks:
            if isinstance(track, SubtitleStream) and can_carry(track, self._target.wrapper):
                subtitles.append(track.index)
            elif track.type == "attachment" and "attachments" in holds:
                tags = self._output.add_stream_from_template(track).metadata
                tags.clear()  # the template's may hold a position
                tags.update(self._without_geotags(track.metadata))
            elif (
                track.disposition & Disposition.attached_pic
                and codec_name(track) in _COVERS
                and holds & {"cover", "attachments"}
            ):
                covers += self._cover(path, track.index)
            elif track is not caption_track:  # which comes with the frames
                self._dropped.append(track_name(track))
        cues = carry_subtitles(path, subtitles, self._output, self._target.wrapper, span, self._note)
        self._tracks = [*sound.originals, *(source.streams[index] for index in cues)]
        self.packets = heapq.merge(covers, sound.packets(), *cues.values(), key=by_time)

    def _without_geotags(self, tags: dict[str, str]) -> dict[str, str]:
        if geotags := [key for key, value in tags.items() if is_geotag(key, value)]:
            self._note(f"dropped the GPS position, so that it is not published unawares: {', '.join(geotags)}")
        return {key: value for key, value in tags.items() if key not in geotags}

    def _cover(self, path: Path, index: int) -> list[Packet[Any]]:
        """Matroska has it as an attachment, and MP4 as a track of one packet."""
        with open_clip(path) as source, blaming(path):
            track = source.streams[index]
            picture, (suffix, media_type) = bytes(next(source.demux(track))), _COVERS[codec_name(track) or ""]
            if is_geotagged_photo(picture):
                self._note("dropped the cover art, which holds a GPS position")
                return []
            if "attachments" in self._target.wrapper.holds:
                self._output.add_attachment(track.metadata.get("filename", f"cover{suffix}"), media_type, picture)
                return []
            packet = packet_of(picture)
            packet.stream = self._output.add_stream_from_template(track, opaque=True)
        packet.stream.disposition = Disposition.attached_pic
        packet.pts = packet.dts = 0
        return [packet]

    def _span(self, original: ClipSource, source: InputContainer, timeline: FrameTimes) -> Span:
        """A whole clip keeps all its sound, even before its first frame. A part keeps only its own, as MXF must."""
        start, end, numbers = timeline.start_seconds, timeline.end_seconds, original.numbers
        if start > original.seconds(0) or end <= original.seconds(numbers[-1]):
            return Span(start, start, end)
        sound_start, sound_end = (None if self._target.audio == "none" else sound_seconds(source)) or (start, end)
        if self._target.wrapper.muxer != "mxf":
            return Span(min(start, sound_start), None, None)
        for seconds, where in ((start - sound_start, "before the first"), (sound_end - end, "after the last")):
            if seconds > _ENCODER_PADDING_SECONDS:
                self._dropped.append(f"{float(seconds):.2f} s of sound {where} frame")
        return Span(start, start, end)

    def _carry_framing(self, original: ClipSource, video: VideoStream) -> None:
        muxer, stereo = self._target.wrapper.muxer, original.stereo_mode
        if original.crop and "crop" not in self._target.wrapper.holds:
            self._dropped.append(f"the crop to {original.crop.width}x{original.crop.height}")
        if stereo and muxer == "matroska":
            video.metadata["stereo_mode"] = stereo
        elif stereo and not (muxer == "mp4" and stereo in ST3D_MODES):
            self._dropped.append(f"the stereo layout {stereo}")
        if original.is_spherical:
            self._note(f"{original.file}: its spherical projection is dropped")

    def _carry_chapters(self, source: InputContainer, span: Span) -> None:
        chapters: list[Any] = []
        for chapter in source.chapters():
            times = span.cut(*(at * fraction_of(chapter["time_base"]) for at in (chapter["start"], chapter["end"])))
            if times:
                start, end = (round(seconds / _MILLISECOND) for seconds in times)
                own = {"start": start, "end": end, "metadata": self._without_geotags(chapter["metadata"])}
                chapters.append({**chapter, **own, "time_base": _MILLISECOND})
        if "chapters" in self._target.wrapper.holds:
            self._output.set_chapters(chapters)
        elif chapters:
            self._dropped.append("chapters")


def _descriptive_tags(container: InputContainer) -> dict[str, str]:
    """Under the names that FFmpeg has for them in most containers."""
    names = {theirs: ours for ours, theirs in _MXF_NAMES.items()}
    tags = {
        names.get(name, name.removeprefix(_MXF_PREFIX)).lower(): without_stamps(value)
        for name, value in container.metadata.items()
    }
    return {name: value for name, value in tags.items() if value and not _TECHNICAL_TAGS.fullmatch(name)}


def _losses(own: Stream, written: Stream) -> list[str]:
    losses = [label for label in labels_of(own) if label not in labels_of(written)]
    if is_forced(own) and not is_forced(written):
        losses.append("forced flag")
    if isinstance(own, AudioStream) and isinstance(written, AudioStream):
        channels, written_channels = (channel_names(track.codec_context.layout) for track in (own, written))
        losses += [f"channel layout ({' '.join(channels)})"] * _is_lost(channels, written_channels)
    return losses


def _is_lost(channels: list[str], written: list[str]) -> bool:
    """Mono and stereo go without saying. Formats differ in whether the surrounds of 5.1 are side or back."""
    ours, theirs = (sorted(name.replace("S", "B") for name in names) for names in (channels, written))
    return channels not in ([], ["FC"], ["FL", "FR"]) and ours != theirs
