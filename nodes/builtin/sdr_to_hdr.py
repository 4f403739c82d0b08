"""Nitlift SDR to HDR: `nitlift convert`, as a node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from nitlift.backends.devices import computed_on, download
from nitlift.errors import InputError
from nitlift.limits import MAX_FRAMES
from nitlift.models.catalogue import LSN, checkpoint_path, descriptions, load_model
from nitlift.models.origins import AUTO, NAMES, origin_name
from nitlift.nodes import (
    Choice,
    File,
    Input,
    Integer,
    MissingFrame,
    Neighbours,
    Node,
    Number,
    Parameter,
    Request,
    Stamp,
    Toggle,
)
from nitlift.nodes.cache import file_key
from nitlift.nodes.checkpoints import stamp_of, stamped_model, write_stamp
from nitlift.nodes.device_parameter import DEVICE
from nitlift.nodes.host_timeline import HostFrames, steady_look
from nitlift.nodes.parameters import Values
from nitlift.nodes.setup_check import CHECK_SETUP, checked_chart
from nitlift.nodes.spaces import Space, check_room, hdr_of, sdr_of, space_parameters
from nitlift.nodes.view_menu import RESULT, VIEW, VIEW_OPTIONS, viewed
from nitlift.pipeline.analysis import model_digest
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.mattes import SAMPLED_FRAMES, matte_plane, uses_alpha
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.shots import ShotFile, read_shot_file
from nitlift.pipeline.survey import sampling_step
from nitlift.pipeline.timeline import REACH_FRAMES, reach_frames
from nitlift.steps.trims import TRIMS
from nitlift.tonemap.upconvert import UP_CONVERTERS

LOOK = (*TRIMS, "gamut", "deband")
_FIRST_TRIMS = ("white", "peak", "lights", "highlights")
_DRAFT_LUT_BYTES = 4 << 20


def _render(request: Request) -> Tensor:
    if request.values[CHECK_SETUP.name]:
        return checked_chart(request)
    values, shots = request.values, shot_file(request)
    sdr, hdr = sdr_of(values, "input"), hdr_of(values, "output")
    settings = settings_of(request, shots).within_reach(hdr.transfer)
    check_room(hdr, settings.peak, holds_floats=request.holds_floats)
    converter = loaded_converter(request, settings)
    sdr = replace(sdr, decode=partial(computed_on, converter.device, sdr.decode))  # frames stay there from now on
    codes = sdr.decode(request.source)
    if shots:
        looks = Looks(converter.with_settings(settings), None, shots)  # the host is asked for no other frame
        trimmed, look = looks(number_in(shots, request, lambda number: codes), lambda: codes)
    else:
        trimmed, look = converter.with_settings(settings), found_look(request, converter, codes, sdr)
    nits = trimmed.render(codes, look, matte_of(request))
    if values[VIEW.name] == RESULT:
        return hdr.encode_into(nits, request.output)
    return viewed(values, download(codes), download(nits), trimmed.settings, hdr)


def settings_of(request: Request, shots: ShotFile | None) -> Settings:
    values = request.values
    return Settings(
        model=stamped_model(values, request.resources),
        origin=_origin(values, shots),
        quality="draft" if request.draft else values["quality"],
        **{name: values[name] for name in (*LOOK, "device", "precision")},
    )


def _origin(values: Values, shots: ShotFile | None) -> str | Path:
    asked = Path(values["origin_lut"]) if values["origin_lut"] else values["origin"]
    origin = shots.origin_for(asked) if shots else asked
    if origin == AUTO:
        raise InputError(
            "the origin auto needs the whole source: give a shot file from `nitlift analyse --origin auto`"
        )
    return origin


def _analysis_key(settings: Settings) -> tuple[Any, ...]:
    origin = origin_name(settings.origin) or file_key(settings.origin)
    return model_digest(settings.model), origin, settings.quality, settings.deband, settings.device, settings.precision


def loaded_converter(request: Request, settings: Settings) -> Converter:
    """Loaded once for any trims, so that moving a slider costs a render and no more."""
    weights_bytes = 0 if settings.model in UP_CONVERTERS else checkpoint_path(settings.model).stat().st_size
    key, size_bytes = ("model", *_analysis_key(settings)), 2 * weights_bytes + _DRAFT_LUT_BYTES
    converter = request.cache.get(key, lambda: Converter(settings), size_bytes)
    return converter.with_settings(replace(converter.settings, model=settings.model, origin=settings.origin))


def found_look(request: Request, converter: Converter, codes: Tensor, sdr: Space) -> Look:
    clip, offset = request.clip, request.values["frame_offset"]
    if not (clip and request.frames):
        return converter.look_of_still(codes)
    frames, own = range(request.frames.start + offset, request.frames.stop + offset), request.frame + offset
    step = sampling_step(request.source[0].numel())

    def read(number: int) -> Tensor:
        try:
            return codes if number == own else sdr.decode(clip.read(number - offset))
        except MissingFrame:
            raise MissingFrame(number) from None

    def samples(numbers: Sequence[int]) -> Iterator[Tensor | None]:
        for sample in clip.samples([number - offset for number in numbers], step):
            yield None if sample is None else sdr.decode(sample)

    # Decoded as its neighbours are, so that a frame is known again by its bits.
    own_sample = codes if step == 1 else sdr.decode(request.source[:, ::step, ::step].contiguous())
    key = (frames, sdr.label, *_analysis_key(converter.settings))
    shared_key = clip.shared_key and (*clip.shared_key, *key)
    host = HostFrames(frames, own, own_sample, read, samples)
    return steady_look(converter, host, request.cache, (*clip.key, *key), shared_key)


def models_without_context() -> Iterator[tuple[int, Values]]:
    """For `Neighbours.nearer`. Another stamp can stand for a checkpoint of an earlier release."""
    for model in (LSN, *UP_CONVERTERS):
        for stamp in [{"made_with": text} for text in ("", stamp_of(LSN))] if model == LSN else [{}]:
            yield max(reach_frames(load_model(model))), {"model": model, "checkpoint": "", **stamp}


def shot_file(request: Request) -> ShotFile | None:
    if not request.values["shots"]:
        return None
    path = Path(request.values["shots"])
    return request.cache.get(("shots", *file_key(path)), lambda: read_shot_file(path), 2 * path.stat().st_size)


def number_in(shots: ShotFile, request: Request, codes_as: Callable[[int], Tensor]) -> int:
    """The file's number for this frame: by position if the host has the whole source, or else by the picture.

    `codes_as` gives the frame's SDR, supposing that it has this number.
    """
    if request.frames and len(request.frames) == len(shots.source_frames):
        number = shots.source_frames[request.frame - request.frames.start]
        if number in shots.frames and shots.shows(number, codes_as(number)):
            return number
    near = request.frame + request.values["frame_offset"]
    found = shots.locate(codes_as(min(max(near, shots.frames[0]), shots.frames[-1])), near)
    if found is None:
        raise InputError(
            f"this picture is not among those that {shots.path} was made from; "
            "check the set-up, and put the node before any grade or reframing"
        )
    return found


def matte_of(request: Request) -> Tensor | None:
    matte, channel = request.inputs.get("Matte"), request.values["matte_channel"]
    if matte is None:
        return None
    if channel != "auto":
        return matte_plane(matte.colour, matte.alpha if channel == "alpha" else None, lambda: True)

    def clip_uses_alpha() -> bool:
        clip, frames = matte.clip, request.frames
        if not (clip and frames):
            return False

        def alpha_of(number: int) -> Tensor | None:
            picture = clip.read(number)
            return picture.alpha if picture else None

        return request.cache.get((*clip.key, frames), lambda: uses_alpha(frames, alpha_of), 1)

    return matte_plane(matte.colour, matte.alpha, clip_uses_alpha)


def _setting(name: str, group: str = "") -> Parameter:
    option, default = OPTIONS[name], getattr(Settings(), name)
    words = (name, name.replace("_", " ").capitalize(), f"{option.help[0].upper()}{option.help[1:]}.")
    if option.choices:
        return Choice(*words, default=default, choices={key: key for key in option.choices}, group=group)
    if option.limits:
        unit = option.metavar.lower() if option.metavar in ("NITS", "STOPS") else ""
        return Number(*words, default=default, limits=option.limits, slider=option.slider, unit=unit, group=group)
    return Toggle(*words, default=default, group=group)


_SETUP, *_SPACE_OVERRIDES = space_parameters("sdr", "hdr")
SDR_TO_HDR = Node(
    id="org.nitlift.sdrtohdr",
    label="Nitlift SDR to HDR",
    description="Turns BT.709 SDR into BT.2020 HDR, with levels in nits and a look that holds through a shot.",
    render=_render,
    inputs=(Input("Matte", "White holds the picture at direct mapping: for titles.", SAMPLED_FRAMES),),
    neighbours=Neighbours(
        REACH_FRAMES,
        switch="steady",
        unless="shots",
        nearer=lambda: [(0, {CHECK_SETUP.name: True}), *models_without_context()],
    ),
    collapses_groups=True,
    parameters=(
        replace(_SETUP, group=""),
        CHECK_SETUP,
        VIEW,
        *map(_setting, _FIRST_TRIMS),
        *(_setting(name, "Look") for name in LOOK if name not in _FIRST_TRIMS),
        Choice(
            "matte_channel",
            "Matte channel",
            "Auto is the Matte input's alpha or, if that is absent or always opaque, its brightest channel.",
            default="auto",
            choices={"auto": "Auto", "alpha": "Alpha", "brightest": "Brightest of RGB"},
            group="Look",
        ),
        *VIEW_OPTIONS,
        *_SPACE_OVERRIDES,
        Choice(
            "model",
            "Model",
            " ".join(f"{name}: {description}." for name, description in descriptions().items()),
            default=Settings().model,
            choices={name: name for name in descriptions()},
            group="Model",
        ),
        File(
            "checkpoint", "Checkpoint file", "A checkpoint of your own. If it is set, Model is ignored.", group="Model"
        ),
        Choice(
            "origin",
            "Origin",
            "How the SDR was made. Generic suits any programme, and auto takes what a shot file's analysis found.",
            default=Settings().origin,
            choices={name: name for name in NAMES},
            group="Model",
        ),
        File(
            "origin_lut",
            "Origin LUT",
            "The HDR to SDR LUT that made the SDR. If it is set, Origin is ignored.",
            group="Model",
        ),
        _setting("quality", "Model"),
        replace(DEVICE, group="Model"),
        _setting("precision", "Model"),
        Stamp(
            "made_with",
            "Made with",
            "The checkpoint that these settings were made with. Clear it to accept one that has changed.",
            follows=("model", "checkpoint"),
            write=write_stamp,
            group="Model",
        ),
        Toggle(
            "steady",
            "Steady through the shot",
            "Read the neighbouring frames, so that the look does not flicker. Off, each frame is a still.",
            default=True,
            group="Time",
        ),
        File(
            "shots",
            "Shot file",
            "A file from nitlift analyse. Its trims override the controls, and no other frame is read.",
            group="Time",
        ),
        Integer(
            "frame_offset",
            "Frame offset",
            "Added to the host's frame number to give the one that nitlift convert uses.",
            default=0,
            limits=(-MAX_FRAMES, MAX_FRAMES),
            slider=(-1001, 1001),
            unit="frames",
            group="Time",
        ),
    ),
)
