"""The reference frames of `nitlift match`: read in pairs, and checked."""

import math
from pathlib import Path
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.transfer import BT1886_GAMMA, PQ_PEAK_NITS, signed_power
from nitlift.errors import InputError
from nitlift.media import stills
from nitlift.media.frame import Frame, InputSpace, Note
from nitlift.media.frame_source import Source
from nitlift.media.pattern import Pattern
from nitlift.pipeline.matching import Pair
from nitlift.pipeline.pairing import is_black, mismatch
from nitlift.pipeline.repair import repair
from nitlift.render.frame_range import spread
from nitlift.render.sources.inputs import Inputs, open_inputs, passed_over
from nitlift.tonemap.upconvert import direct_mapping

MOST_FRAMES = 16
_CHECKED_SIDE, _KEPT_SIDE = 2048, 960
_ASPECT_TOLERANCE = 0.01
_STRAY_SHARE = 0.25  # of the frames sampled from a longer pair, such as titles that differ
_SWAPPED_ERROR_SHARE = 0.5
_SAME_SIGNAL = 0.01
_MOST_GAIN = 12  # over direct mapping, on average. SDR codes that are taken for PQ give more


class _Place(NamedTuple):
    source: Source
    number: int

    def read(self) -> Frame:
        return self.source.frame(self.number)

    def __str__(self) -> str:
        path = self.source.path(self.number)
        return f"{path}, frame {self.number}" if len(self.source.numbers) > len([*self.source.files()]) else str(path)


class References(NamedTuple):
    pairs: list[Pair]
    paths: list[Path]
    """Every file that was opened."""


def read_references(
    sdr: Path, hdr: Path, frames: str | range | None, sdr_name: str | None, hdr_name: str | None, note: Note
) -> References:
    """Frames pair by position. `sdr_name` and `hdr_name` are spaces, which override the tags."""
    is_one_file = sdr == hdr  # then its gain map is used, whatever reading its SDR has to say
    sdr_inputs = _opened(
        sdr, frames, sdr_space(sdr_name) if sdr_name else None, (lambda line: None) if is_one_file else note
    )
    hdr_inputs = _opened(hdr, None, hdr_space(hdr_name, reading=True) if hdr_name else None, note, prefer_hdr=True)
    for line in (*passed_over(sdr, note), *passed_over(hdr, note)):
        note(line)
    places = _paired(sdr_inputs, hdr_inputs)
    chosen = [places[index] for index in spread(range(len(places)), MOST_FRAMES)]
    pairs, faults = [], []
    for sdr_place, hdr_place in chosen:
        sdr_frame, hdr_frame = sdr_place.read(), hdr_place.read()
        codes, nits = _decoded(sdr_frame, hdr_frame, sdr_place, hdr_place)
        blacks = [
            str(place) for place, light in ((sdr_place, direct_mapping(codes)), (hdr_place, nits)) if is_black(light)
        ]
        if len(blacks) == 2:
            note(f"{sdr_place} is all black, and was left out")
        elif blacks:
            faults.append(f"{blacks[0]} is all black")
        elif fault := mismatch(codes, nits):
            faults.append(f"{sdr_place} and {hdr_place} are {fault}")
        else:
            if not (sdr_name or hdr_name):
                _check_roles(sdr_frame, hdr_frame, sdr_place, hdr_place)
            name = str(sdr_place).removeprefix(f"{sdr_place.source.path(sdr_place.number).parent}/")
            pairs.append(Pair(name, _sampled(codes, _KEPT_SIDE), _sampled(nits, _KEPT_SIDE)))
    if len(faults) > (_STRAY_SHARE * (len(pairs) + len(faults)) if len(places) > len(chosen) else 0):
        raise InputError(faults[0] + f", and {len(faults) - 1} more frames do not match" * (len(faults) > 1))
    for fault in faults:
        note(f"left out: {fault}")
    if not pairs:
        raise InputError(f"{sdr} and {hdr} are all black, so there is nothing to match")
    return References(pairs, [path for each in (*sdr_inputs.sources, *hdr_inputs.sources) for path in each.files()])


def _opened(
    path: Path, frames: str | range | None, space: InputSpace | None, note: Note, *, prefer_hdr: bool = False
) -> Inputs:
    """Frames that were picked for grading have gaps in their numbers, which a sequence to convert may not."""
    if path.is_dir():
        pattern = stills.pattern_of(stills.folder_stills(path))
    else:
        pattern = None if path.exists() else Pattern.parse(path)
    if frames is None and pattern:
        numbers = (pattern.number(file.name) for file in stills.folder_stills(pattern.folder))
        if files := [pattern.path(number) for number in sorted(n for n in numbers if n is not None)]:
            return Inputs(
                path, [stills.StillSource.single(file, note, space, prefer_hdr=prefer_hdr) for file in files], None
            )
    return open_inputs(path, frames, space, note, prefer_hdr=prefer_hdr)


def _paired(sdr: Inputs, hdr: Inputs) -> list[tuple[_Place, _Place]]:
    ours, theirs = (
        [_Place(source, number) for source in side.sources for number in source.numbers] for side in (sdr, hdr)
    )
    if sdr.wanted:
        (source,) = sdr.sources
        indices = [number - source.numbers.start for run in sdr.runs(source) for number in run]
        if len(theirs) != len(ours) and len(theirs) == len(indices):  # the HDR holds just the graded frames
            return list(zip((ours[index] for index in indices), theirs, strict=True))
        if indices[-1] < len(theirs):
            return [(ours[index], theirs[index]) for index in indices]
    if len(ours) != len(theirs):
        raise InputError(
            f"the references are misaligned: {sdr.path} has {len(ours)} frames and {hdr.path} has {len(theirs)}; "
            "give the same frames, or name the SDR's with --frames"
        )
    return list(zip(ours, theirs, strict=True))


def _decoded(sdr: Frame, hdr: Frame, sdr_place: _Place, hdr_place: _Place) -> tuple[Tensor, Tensor]:
    """SDR codes and nits, of one size."""
    if not (sdr.readings.sdr and hdr.readings.hdr):
        if hdr.readings.sdr and (sdr.readings.hdr or not sdr.readings.sdr):
            raise _swapped(sdr_place, hdr_place)
        if sdr.readings.sdr:
            raise InputError(f"{hdr_place} is not HDR, by its tags or its format; if it is, give --hdr-space")
        raise InputError(f"{sdr_place} is HDR, by its tags; if it is SDR, give --input-space")
    codes, nits = sdr.readings.sdr.to_codes(repair(sdr.signal)[0]), hdr.readings.hdr.decode(repair(hdr.signal)[0])
    (height, width), (other_height, other_width) = codes.shape[1:], nits.shape[1:]
    if abs(math.log(width * other_height / (height * other_width))) > _ASPECT_TOLERANCE:
        raise InputError(
            f"{sdr_place} and {hdr_place} are misaligned: one is {width}x{height}, and the other "
            f"{other_width}x{other_height}"
        )
    if width > other_width:
        codes = signed_power(_resized(signed_power(codes, BT1886_GAMMA), nits), 1 / BT1886_GAMMA)
    elif codes.shape != nits.shape:
        nits = _resized(nits, codes)
    return _sampled(codes, _CHECKED_SIDE), _sampled(nits.clamp(0, PQ_PEAK_NITS), _CHECKED_SIDE)


def _check_roles(sdr: Frame, hdr: Frame, sdr_place: _Place, hdr_place: _Place) -> None:
    """Files without tags can be read either way. The right way round, the HDR is far nearer to direct mapping."""
    if not hdr.readings.sdr:
        return
    size = min(64, sdr.shape[0]), min(64, sdr.shape[1])
    ours, theirs = (functional.adaptive_avg_pool2d(repair(frame.signal)[0], size) for frame in (sdr, hdr))
    assert sdr.readings.sdr and hdr.readings.hdr
    direct, graded = direct_mapping(sdr.readings.sdr.to_codes(ours)), hdr.readings.hdr.decode(theirs)
    if sdr.readings.hdr:
        other_way = delta_e_itp(direct_mapping(hdr.readings.sdr.to_codes(theirs)), sdr.readings.hdr.decode(ours))
        if other_way.mean() < _SWAPPED_ERROR_SHARE * delta_e_itp(direct, graded).mean():
            raise _swapped(sdr_place, hdr_place)
    if (ours - theirs).abs().amax() < _SAME_SIGNAL or graded.mean() > _MOST_GAIN * direct.mean():
        raise InputError(f"{hdr_place} has no HDR tag, and by its values seems to be SDR; if not, give --hdr-space")


def _swapped(sdr_place: _Place, hdr_place: _Place) -> InputError:
    return InputError(
        f"the references are swapped: {sdr_place} is the HDR and {hdr_place} the SDR; give the SDR first, "
        "or name their spaces with --input-space and --hdr-space"
    )


def _resized(light: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(light[None], like.shape[1:], mode="bilinear", antialias=True)[0]


def _sampled(picture: Tensor, most_side: int) -> Tensor:
    """Pixels are picked and not averaged, so that each SDR colour keeps its own HDR."""
    step = -(-max(picture.shape[1:]) // most_side)
    return picture[:, ::step, ::step].contiguous()
