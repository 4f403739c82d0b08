"""Reading a folder of SDR photographs, some with labelled points, from which the lights learn."""

from collections import defaultdict
from pathlib import Path

import torch
from PIL import Image

from nitlift.errors import InputError
from nitlift.media.frame import Note
from nitlift.models.lights import KINDS
from nitlift.models.training.corpus import Corpus, Photograph
from nitlift.models.training.footage_manifest import Entry, entry_key, manifest_of
from nitlift.spreadsheets import read_rows

LABELS = "labels.csv"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_OTHER_KINDS = {"graphic": "surface"}  # graphics are learnt from drawn ones

Point = tuple[int, int, int]


def read_photographs(folder: Path, note: Note, *, for_training: bool) -> Corpus:
    manifest, points, photographs = manifest_of(folder), _points_in(folder), []
    files = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SUFFIXES and path.name[0] != "."]
    if missing := sorted(points.keys() - set(map(entry_key, files))):
        raise InputError(f"{folder / LABELS} names {Path(missing[0]).name}, which is not a photograph in that folder")
    for path in files:
        train_ok, own = manifest.get(entry_key(path), Entry()).train_ok, points.get(entry_key(path), [])
        if for_training and not train_ok:
            continue
        try:
            with Image.open(path) as image:
                width, height = image.convert("RGB").size
        except (OSError, Image.DecompressionBombError) as error:
            note(f"skipped: {path}: {error}")
            continue
        if outside := [(x, y) for x, y, _ in own if x >= width or y >= height]:
            raise InputError(f"{folder / LABELS} has the point {outside[0]}, and {path.name} is {width}x{height}")
        file = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8)
        places = torch.tensor([((x + 0.5) / width, (y + 0.5) / height, kind) for x, y, kind in own]).view(-1, 3)
        photographs.append(Photograph(path.relative_to(folder).as_posix(), file, places, train_ok))
    if not any(len(photograph.points) for photograph in photographs):
        raise InputError(f"{folder / LABELS} has no point in a usable photograph")
    return Corpus((), photographs=tuple(photographs))


def _points_in(folder: Path) -> dict[str, list[Point]]:
    points: dict[str, list[Point]] = defaultdict(list)

    def add(row: dict[str, str]) -> None:
        x, y, kind = (row.get(name, "").lower() for name in ("x", "y", "kind"))
        if not (x.isdecimal() and y.isdecimal()):
            raise InputError(f"x and y must be whole numbers of pixels, not {x!r} and {y!r}")
        if (kind := _OTHER_KINDS.get(kind, kind)) not in KINDS:
            raise InputError(f"kind is {kind!r}; use one of {', '.join([*KINDS, *_OTHER_KINDS])}")
        points[entry_key(folder / row["file"].replace("\\", "/"))].append((int(x), int(y), KINDS.index(kind)))

    read_rows(folder / LABELS, ("file", "x", "y", "kind"), add)
    return points
