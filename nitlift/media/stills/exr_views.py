"""Which channels of an OpenEXR file are the picture, and which are its other eyes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import OpenImageIO as oiio

from nitlift.media.stills.faults import Unreadable

_SPELLINGS = (("R", "G", "B", "A"), ("r", "g", "b", "a"), ("red", "green", "blue", "alpha"))
_PICTURE_LAYERS = ("rgba", "rgb", "beauty", "combined")


class View(NamedTuple):
    """One eye's channels. A grey picture has a single colour channel."""

    part: int
    colour: tuple[str, ...]
    alpha: str | None


class _Layer(NamedTuple):
    view: View
    name: str
    part_name: str  # without the eye's name
    eye: str


def find_views(specs: Sequence[oiio.ImageSpec]) -> list[View]:
    """The picture, then the same layer for each further eye."""
    layers = [layer for part, spec in enumerate(specs) for layer in _layers(part, spec)]
    if not layers:
        names = ", ".join(name for spec in specs for name in spec.channelnames)
        raise Unreadable(f"it has no R, G and B channels, and is not grey (it has {names})")
    main = min(layers, key=_rank)
    by_eye = {main.eye: main.view}
    for layer in sorted(layers, key=lambda layer: layer.part_name != main.part_name):
        if main.eye and layer.eye and layer.name == main.name:
            by_eye.setdefault(layer.eye, layer.view)
    return list(by_eye.values())


def _rank(layer: _Layer) -> tuple[bool, bool, bool]:
    is_picture = not layer.name or layer.name.rpartition(".")[2].lower() in _PICTURE_LAYERS
    return not is_picture, len(layer.view.colour) == 1, bool(layer.name)


def _layers(part: int, spec: oiio.ImageSpec) -> Iterator[_Layer]:
    names = [name for index, name in enumerate(spec.channelnames) if spec.channelformat(index) != oiio.TypeUInt32]
    listed = spec.getattribute("multiView")
    eyes = list(listed) if isinstance(listed, tuple) else []
    default_eye = spec.get_string_attribute("view") or next(iter(eyes), "")
    part_name = spec.get_string_attribute("name").replace(default_eye, "")
    for path in dict.fromkeys(name.rpartition(".")[0] for name in names):
        outer, _, inner = path.rpartition(".")
        layer, eye = (outer, inner) if inner in eyes else (path, default_eye)
        prefix = f"{path}." if path else ""
        is_grey = not layer and {prefix + "RY", prefix + "X"}.isdisjoint(names)
        for spelling in (*_SPELLINGS, ("Y", "A")) if is_grey else _SPELLINGS:
            *colour, alpha = (prefix + letter for letter in spelling)
            if set(colour) <= set(names):
                yield _Layer(View(part, tuple(colour), alpha if alpha in names else None), layer, part_name, eye)
                break
