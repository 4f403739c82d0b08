"""FFmpeg's command-line tools, as the clip tests use them to make and to judge files."""

import json
import subprocess

import numpy as np

from nitlift.media.clips import ClipSource


def ffmpeg(options, *rest, stdin=None):
    """`options` is split at spaces; the rest, which may be paths, are not."""
    command = ["ffmpeg", "-v", "error", "-y", *options.split(), *map(str, rest)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def make_clip(path, options="", frames=12, size="64x48", rate="25", inputs=""):
    source = f"-f lavfi -i testsrc2=size={size}:rate={rate},trim=end_frame={frames}"
    quiet = " -x265-params log-level=none:keyint=8:min-keyint=8" if "libx265" in options else ""
    ffmpeg(f"{source} {inputs} {options}{quiet}", path)
    return path


def decode_raw(path, options, dtype=np.uint8):
    return np.frombuffer(ffmpeg("-i", path, *options.split(), "-"), dtype)


def probe(path, options="-show_streams"):
    command = ["ffprobe", "-v", "error", "-of", "json", *options.split(), str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def probe_video(path):
    return probe(path, "-select_streams v:0 -count_frames -show_streams")["streams"][0]


def mediainfo(path, kind):
    """What MediaInfo says of each track of that kind: Video, Audio or Text."""
    printed = subprocess.run(["mediainfo", "--Output=JSON", str(path)], stdout=subprocess.PIPE, check=True).stdout
    return [track for track in json.loads(printed)["media"]["track"] if track["@type"] == kind]


def frame_seconds(path):
    frames = probe(path, "-select_streams v:0 -show_entries frame=pts_time")["frames"]
    return [float(frame["pts_time"]) for frame in frames]


def ignore(line):
    """A `note` for tests that are about something else."""


def read_all(path, note=ignore, space=None):
    source = ClipSource(path, note, space)
    return list(source.read(source.numbers))
