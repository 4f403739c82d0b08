"""Reading a folder of HDR stills, clips and SDR/HDR pairs into a corpus."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from nitlift.colour import ocio
from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.primaries import ACES_AP0, BT2020, between, transform
from nitlift.colour.sdr import SDR_SPACES, SdrSpace
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.media import stills
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, Note
from nitlift.media.hdr_light import hdr_nits
from nitlift.models.degradations import find_degradation
from nitlift.models.training import baked_transforms
from nitlift.models.training.corpus import MAX_SIDE_PIXELS, Corpus, Master, Photograph, RealSdr, reduced, reduced_codes
from nitlift.models.training.footage_manifest import Entry, entry_key, manifest_of
from nitlift.models.training.lines_of_text import lines_of_text
from nitlift.models.training.photographs import LABELS, read_photographs
from nitlift.models.training.recipe import Recipe
from nitlift.models.training.synthesis import ACES_RENDERING, RANDOM_DEGRADATIONS
from nitlift.pipeline.repair import repair

_CLIP_SUFFIXES = (".mp4", ".mov", ".mkv", ".mxf", ".webm", ".ts", ".m2ts", ".m4v", ".avi")
_SECONDS_BETWEEN_FRAMES = 2
_MAX_FRAMES_PER_CLIP = 200


def read_pictures(
    folder: Path,
    note: Note,
    *,
    for_training: bool,
    scene_referred: bool = False,
    max_side: int = MAX_SIDE_PIXELS,
    progress: Callable[[int, int], None] | None = None,
) -> Corpus:
    """Whatever cannot be used is named through `note`, and skipped."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if (folder / LABELS).is_file():
        return read_photographs(folder, note, for_training=for_training)
    manifest, files = manifest_of(folder), _files_in(folder)
    partners = _sdr_partners(files, folder)
    halves = set(partners.values())
    pictures: list[Master] = []
    for index, path in enumerate(files):
        if progress:
            progress(index, len(files))
        if path in halves:
            continue
        default = Entry(referred="scene" if scene_referred and path.suffix.lower() == ".exr" else "display")
        entry, partner = manifest.get(entry_key(path), default), partners.get(path)
        allowed = entry.train_ok and (partner is None or manifest.get(entry_key(partner), default).train_ok)
        try:
            if entry.referred == "sdr":
                raise InputError(f"{path} is SDR")
            if for_training and not allowed:
                raise InputError(f"{path} is not train_ok")
            name = path.relative_to(folder)
            entry = replace(entry, scene=entry.scene or _scene_by_name(name), train_ok=allowed)
            pictures += list(_pictures_of(path, name.as_posix(), entry, partner, max_side))
        except InputError as error:
            note(f"skipped: {error}")
    if not pictures:
        raise InputError(f"{folder} holds no usable HDR pictures")
    return Corpus(tuple(pictures))


def read_real_sdr(places: list[Path], note: Note) -> tuple[RealSdr, ...]:
    """The SDR stills and clips among these files and folders. The rest are named through `note`, and skipped."""
    pictures: list[RealSdr] = []
    for place in places:
        if not place.exists():
            raise InputError(f"{place} does not exist")
        if (place / LABELS).is_file():
            pictures += map(_as_real_sdr, read_photographs(place, note, for_training=True).photographs)
            continue
        folder, files = (place, _files_in(place)) if place.is_dir() else (place.parent, [place])
        manifest = manifest_of(folder)
        for path in files:
            entry = manifest.get(entry_key(path), Entry())
            scene = entry.scene or _scene_by_name(path.relative_to(folder))
            try:
                if not entry.train_ok:
                    raise InputError(f"{path} is not train_ok")
                pictures += [RealSdr(scene, _opaque_sdr(frame, path)) for frame in _frames(path)]
            except InputError as error:
                note(f"skipped: {error}")
    if not pictures:
        raise InputError(f"there are no usable SDR pictures in {', '.join(map(str, places))}")
    return tuple(pictures)


def prepared_for(corpus: Corpus, recipe: Recipe) -> Corpus:
    """With all else that the recipe needs of OpenColorIO and OpenImageIO."""
    if corpus.photographs:
        return replace(corpus, titles=lines_of_text())
    methods = [find_degradation(name) for name in recipe.synthesis.degradations if name not in RANDOM_DEGRADATIONS]
    baked = {Path(method.name).name: baked_transforms.bake(method.to_sdr) for method in methods if method.needs_ocio}
    if len(baked) < sum(method.needs_ocio for method in methods):
        raise InputError("two LUTs of the recipe have the same file name")
    return replace(
        corpus, tables=baked | {ACES_RENDERING: baked_transforms.bake(aces_rendering)}, titles=lines_of_text()
    )


def aces_rendering(scene_light: Tensor) -> Tensor:
    """Linear BT.2020 scene light, with grey at 18, to PQ codes through the ACES 1000-nit view."""
    aces = transform(between(BT2020, ACES_AP0), scene_light / LINEAR_UNIT_NITS)
    return ocio.between_aces_views(None, ocio.ACES_HDR_VIEW)(aces)


def _files_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (*stills.READ_SUFFIXES, *_CLIP_SUFFIXES)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _opaque_sdr(frame: Frame, path: Path) -> Tensor:
    if frame.readings.sdr is None:
        raise InputError(f"{path} is HDR")
    if path.suffix.lower() == ".exr":
        raise InputError(f"{path} holds linear light, and not a finished SDR picture")
    if frame.alpha is not None and frame.alpha.min() < 1:
        raise InputError(f"{path} is partly transparent")
    return _sdr_codes(frame.readings.sdr, frame.signal, MAX_SIDE_PIXELS).half()


def _as_real_sdr(photograph: Photograph) -> RealSdr:
    """A photograph is a scene of its own, however it is numbered, and sRGB, although few are tagged."""
    return RealSdr(photograph.name, SDR_SPACES["srgb"].to_codes(photograph.codes(MAX_SIDE_PIXELS) / 255).half())


def _sdr_codes(space: SdrSpace, signal: Tensor, max_side: int) -> Tensor:
    return reduced_codes(space.to_codes(repair(signal)[0]).clamp(0, 1), max_side)


def _sdr_partners(files: list[Path], folder: Path) -> dict[Path, Path]:
    """For each HDR file of a pair, its SDR: their paths differ only in the word hdr or sdr, and in the suffix."""

    def words(path: Path) -> tuple[str, ...]:
        return tuple(re.split(r"[\W_]+", path.relative_to(folder).with_suffix("").as_posix().lower()))

    by_words = {words(path): path for path in files if "sdr" in words(path)}
    wanted = {
        path: tuple("sdr" if word == "hdr" else word for word in words(path)) for path in files if "hdr" in words(path)
    }
    return {path: by_words[key] for path, key in wanted.items() if key in by_words}


def _scene_by_name(name: Path) -> str:
    """Frames and views of one scene differ in a trailing number. Files with only a number go by their folder."""
    stem = re.sub(r"[._ -][hs]dr$", "", name.stem.casefold())
    return (name.parent / re.sub(r"[._ -]*[0-9]+$", "", stem)).as_posix().casefold()


def _pictures_of(path: Path, name: str, entry: Entry, partner: Path | None, max_side: int) -> Iterator[Master]:
    sdr_frames = _frames(partner) if partner else None
    for frame in _frames(path, prefer_hdr=True):
        if frame.readings.hdr is stills.GAIN_MAPPED and not partner:
            sdr_frames = iter([stills.read_gain_map_base(path, 0)])
        light = repair(hdr_nits(frame, path))[0].clamp_min(0)
        codes = None
        if sdr_frames:
            sdr = next(sdr_frames, None)
            if sdr is None or sdr.readings.sdr is None or sdr.number != frame.number or sdr.shape != light.shape[1:]:
                raise InputError(f"{partner} is not an SDR version of {path} with the same size and frames")
            codes = _sdr_codes(sdr.readings.sdr, sdr.signal, max_side)
        is_scene = entry.referred == "scene"
        light = reduced(light.clamp_max(PQ_PEAK_NITS * (LINEAR_UNIT_NITS if is_scene else 1)), max_side)
        yield Master(
            name if path.suffix.lower() in stills.READ_SUFFIXES else f"{name}@{frame.number}",
            entry.scene,
            (light / LINEAR_UNIT_NITS if is_scene else light).half(),
            is_scene,
            None if codes is None else codes.half(),
            entry.train_ok,
        )


def _frames(path: Path, *, prefer_hdr: bool = False) -> Iterator[Frame]:
    def unheeded(_: str) -> None:
        """What a file holds besides its picture does not matter here."""

    if path.suffix.lower() in stills.READ_SUFFIXES:
        return iter([stills.read_still(path, 0, unheeded, prefer_hdr=prefer_hdr)])
    clip = ClipSource(path, unheeded)
    step = max(1, round(_SECONDS_BETWEEN_FRAMES * clip.rate), -(-len(clip.numbers) // _MAX_FRAMES_PER_CLIP))
    return clip.read_progressive(clip.numbers[::step])
