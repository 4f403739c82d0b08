"""`nitlift measure`: from files to metrics, for each frame and in summary."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from nitlift.backends.devices import kernel_device, run_on
from nitlift.colour.sdr import SdrSpace, sdr_to_light
from nitlift.errors import InputError
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.media.frame import Note
from nitlift.media.light_levels import whole_levels
from nitlift.pipeline.settings import Settings
from nitlift.quality import colour_video_vdp, fidelity
from nitlift.quality.fidelity import Scores
from nitlift.quality.flicker import Series
from nitlift.quality.hdr_vdp import DEFAULT_PIXELS_PER_DEGREE
from nitlift.quality.hdr_vdp.jod import quality_jod
from nitlift.quality.metric_catalogue import HDR_METRICS, SDR_METRICS, Metric
from nitlift.quality.metrics import hdr_statistics, sdr_statistics
from nitlift.quality.tmqi import tmqi
from nitlift.render.job_loop import Progress
from nitlift.render.sinks.sink import DEFAULT_RATE
from nitlift.report.footage import Footage, InspectedFrame, counterpart, in_step, open_to_measure
from nitlift.report.programme import Programme
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS

_OF_REFERENCE = "reference "
_PIXELS_PER_DEGREE = (5, 500)  # under 5 the pyramid has no level


@dataclass(frozen=True)
class Measurement:
    """None stands for a metric with no value: a rate whose reference is zero, or a picture under its window."""

    footage: Footage
    reference: Footage | None
    summary: Scores
    columns: dict[str, Series]
    """For each metric that a frame has, its values, with NaN for None."""

    @property
    def metrics(self) -> dict[str, Metric]:
        return HDR_METRICS if self.footage.is_hdr else SDR_METRICS

    def frames(self) -> Iterator[Scores]:
        for values in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, map(_or_none, values), strict=True))


def measure_files(
    source: str | Path,
    *,
    reference: str | Path | None = None,
    frames: str | range | None = None,
    reference_frames: str | range | None = None,
    input_space: str | None = None,
    reference_space: str | None = None,
    cvvdp: bool = False,
    hdr_vdp: bool = False,
    pixels_per_degree: float | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    note: Note = lambda line: None,
) -> Measurement:
    """Measure a still, clip, sequence or folder, as `nitlift measure` does. Raises `nitlift.Error`."""
    if reference is None and (cvvdp or hdr_vdp or reference_frames or reference_space):
        raise InputError("--cvvdp, --hdr-vdp, --reference-frames and --reference-space need --reference")
    if pixels_per_degree is not None:
        if not hdr_vdp:
            raise InputError("--pixels-per-degree needs --hdr-vdp")
        if not _PIXELS_PER_DEGREE[0] <= pixels_per_degree <= _PIXELS_PER_DEGREE[1]:
            raise InputError("--pixels-per-degree must be from {} to {}".format(*_PIXELS_PER_DEGREE))
    device = kernel_device(Settings(device=device).device)
    footage, other = open_to_measure(source, frames, input_space, note), None
    if reference is not None:
        whole = open_to_measure(reference, reference_frames, reference_space, note)
        other = counterpart(footage, whole, same_positions=frames is not None and reference_frames is None)
        if hdr_vdp and footage.is_hdr != other.is_hdr:
            raise InputError("--hdr-vdp compares HDR with HDR, or SDR with SDR")
    vdp = {"ColorVideoVDP": _colour_video_vdp(footage, other)} if other and cvvdp else {}

    programme = Programme(device)
    for picture, other_picture in in_step(footage, other, programme.start_run, progress):
        statistics = programme.measure_hdr(picture) if footage.is_hdr else sdr_statistics(picture.codes)
        scores: Scores = {}
        if other is not None and other_picture:
            _check_sizes(footage, picture, other, other_picture)
            scores = _compare(picture, other_picture, statistics, footage.is_hdr, other.is_hdr, device)
            if hdr_vdp:
                score = partial(quality_jod, pixels_per_degree=pixels_per_degree or DEFAULT_PIXELS_PER_DEGREE)
                scores["HDR-VDP-3"] = run_on(device, score, _shown_nits(picture), _shown_nits(other_picture))
        if picture.bad_pixels or (other_picture and other_picture.bad_pixels):
            note("pixels that were NaN or infinite are measured as the mean of their neighbours")
        programme.record({**statistics, **scores})
    columns = programme.finish()
    summary = summarise(columns) | vdp
    return Measurement(
        footage,
        other,
        {name: summary[name] for name in HDR_METRICS if name in summary},
        {name: columns[name] for name in HDR_METRICS if name in columns},
    )


def _compare(
    picture: InspectedFrame,
    other: InspectedFrame,
    statistics: dict[str, float],
    is_hdr: bool,
    other_is_hdr: bool,
    device: str,
) -> Scores:
    if is_hdr != other_is_hdr:
        sdr, hdr = (other, picture) if is_hdr else (picture, other)
        return {"TMQI": tmqi(sdr.codes, hdr.nits)}
    if is_hdr:
        scores = run_on(device, fidelity.compare_hdr, picture.nits, other.nits)
        expected = run_on(device, hdr_statistics, other.nits)[0]
    else:
        scores, expected = fidelity.compare_sdr(picture.codes, other.codes), sdr_statistics(other.codes)
    return scores | fidelity.rates(statistics, expected) | {_OF_REFERENCE + name: expected[name] for name in expected}


def summarise(columns: dict[str, Series]) -> Scores:
    """Means over the frames, but for flicker and the light levels, which are maxima. Rates divide the means."""
    means = {name: float(known.mean()) for name, values in columns.items() if len(known := values[~np.isnan(values)])}
    summary: Scores = {name: means.get(name) for name in columns} | {"flicker": float(columns["flicker"].max())}
    if "MaxCLL" in columns:
        summary["MaxCLL"], summary["MaxFALL"] = whole_levels(columns["MaxCLL"].max(), columns["MaxFALL"].max())
    expected = {name.removeprefix(_OF_REFERENCE): mean for name, mean in means.items() if _OF_REFERENCE in name}
    return summary | (fidelity.rates(means, expected) if expected else {})


def _colour_video_vdp(footage: Footage, other: Footage) -> float | None:
    if footage.is_hdr != other.is_hdr or footage.is_of_separate_stills:
        raise InputError("--cvvdp compares one HDR still, clip or sequence with another, or SDR with SDR")
    metric = colour_video_vdp.load_metric(footage.is_hdr)
    first = footage.at(0)
    _check_sizes(footage, first, other, other.at(0))

    def codes(pictures: Footage) -> Iterator[Tensor]:
        return (pq_encode(picture.nits) if footage.is_hdr else picture.codes for picture in pictures)

    size, rate = (first.signal.shape[1], first.signal.shape[2], len(footage)), footage.runs[0][0].rate or DEFAULT_RATE
    return colour_video_vdp.quality_jod(metric, codes(footage), codes(other), size, float(rate))


def _shown_nits(picture: InspectedFrame) -> Tensor:
    """SDR is shown on a 100-nit BT.1886 display."""
    if isinstance(picture.space, SdrSpace):
        return SDR_WHITE_NITS * sdr_to_light(picture.codes.clamp(0, 1))
    return picture.nits


def _check_sizes(footage: Footage, picture: InspectedFrame, other: Footage, other_picture: InspectedFrame) -> None:
    if picture.size != other_picture.size:
        raise InputError(f"{footage.name} is {picture.size}, but {other.name} is {other_picture.size}")


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
