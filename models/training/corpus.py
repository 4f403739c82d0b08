"""Training pictures in memory, their split by scene, and the packed file that carries them to another machine."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.errors import InputError
from nitlift.files import atomic_write

PACK_VERSION = 1
MAX_SIDE_PIXELS = 1024
_METADATA_KEY = "nitlift_corpus"

_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.12


@dataclass(frozen=True)
class Master:
    name: str
    scene: str
    light: Tensor
    """Float16 linear BT.2020, (3, height, width): nits or, if `scene_referred`, scene light with grey at 0.18."""
    scene_referred: bool = False
    sdr: Tensor | None = None
    """Float16 SDR codes, if this is a real pair."""
    train_ok: bool = True


@dataclass(frozen=True)
class RealSdr:
    """A picture without HDR, which shows the synthesis network's critic what SDR looks like."""

    scene: str
    codes: Tensor


@dataclass(frozen=True)
class Photograph:
    """An sRGB photograph, which shows the lights what things are."""

    name: str
    file: Tensor
    """The bytes of its file, which take a tenth of the room of its pixels."""
    points: Tensor
    """For each labelled point: how far across and down it is, from 0 to 1, and its place in KINDS."""
    train_ok: bool = True

    def codes(self, max_side: int) -> Tensor:
        """Uint8 (3, height, width)."""
        from PIL import Image  # only here: a pack of HDR trains with torch alone

        with Image.open(io.BytesIO(self.file.numpy().tobytes())) as file:
            (image := file.convert("RGB")).thumbnail((max_side, max_side))
        return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()

    @property
    def split(self) -> str:
        """The owner names the test photographs, so only those for validation follow from a hash."""
        return "test" if not self.train_ok else "validation" if split_of(self.name) == "validation" else "train"


@dataclass(frozen=True, eq=False)
class Corpus:
    pictures: tuple[Master, ...]
    tables: dict[str, Tensor] = field(default_factory=dict)
    """The OpenColorIO transforms that the recipe uses, baked by `baked_transforms.bake`."""
    titles: tuple[Tensor, ...] = ()
    """Lines of text, as uint8 coverage."""
    real_sdr: tuple[RealSdr, ...] = ()
    photographs: tuple[Photograph, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.pictures or any(len(photograph.points) for photograph in self.photographs))

    @cached_property
    def paired_scenes(self) -> list[str]:
        return sorted({picture.scene for picture in self.pictures if picture.sdr is not None})

    def where(self, keep: Callable[[Master], bool]) -> "Corpus":
        return replace(self, pictures=tuple(filter(keep, self.pictures)))

    def split(self, name: str) -> "Corpus":
        """A scene's split follows from its name alone, so it stays put as footage is added.

        Pairs are scarce: beside other footage they all train, and `fold` is the way to score on them.
        Any other scene that may not train is a test scene.
        """
        mixed = any(picture.scene not in self.paired_scenes for picture in self.pictures)
        may_train = {picture.scene for picture in self.pictures if picture.train_ok}

        def split_by(scene: str) -> str:
            if mixed and scene in self.paired_scenes:
                return "train"
            return split_of(scene) if scene in may_train else "test"

        photographs = tuple(photograph for photograph in self.photographs if photograph.split == name)
        return replace(self.where(lambda picture: split_by(picture.scene) == name), photographs=photographs)

    def fold(self, number: int, count: int) -> list[str]:
        """The paired scenes of one fold of a cross-validation, counted from 1.

        Those that may not train are dealt last, so `train`, which never reads them, and `evaluate` agree on the rest.
        """
        if not 1 <= number <= count <= len(self.paired_scenes):
            raise InputError(f"there is no fold {number}/{count} of {len(self.paired_scenes)} scenes with pairs")
        may_train = self.where(lambda picture: picture.train_ok).paired_scenes
        return sorted(self.paired_scenes, key=lambda scene: scene not in may_train)[number - 1 :: count]

    def digest(self) -> str:
        content = hashlib.sha256(json.dumps(self._records()).encode())
        for _, tensor in sorted(self._tensors().items()):
            content.update(tensor.cpu().numpy().tobytes())
        return content.hexdigest()

    def _records(self) -> list[tuple[str, str, bool]]:
        return [(picture.name, picture.scene, picture.scene_referred) for picture in self.pictures]

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {f"light/{index}": picture.light for index, picture in enumerate(self.pictures)}
        tensors |= {f"sdr/{index}": p.sdr for index, p in enumerate(self.pictures) if p.sdr is not None}
        tensors |= {f"title/{index}": title for index, title in enumerate(self.titles)}
        tensors |= {f"real/{index}": picture.codes for index, picture in enumerate(self.real_sdr)}
        for index, photograph in enumerate(self.photographs):
            tensors |= {f"photograph/{index}": photograph.file, f"points/{index}": photograph.points}
        return tensors | {f"table/{name}": table for name, table in self.tables.items()}

    def save(self, path: Path) -> None:
        counts = {"titles": len(self.titles), "real_sdr": [picture.scene for picture in self.real_sdr]}
        counts["photographs"] = [photograph.name for photograph in self.photographs]
        record = json.dumps({"format": PACK_VERSION, "pictures": self._records(), **counts})
        with atomic_write(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(self._tensors(), {_METADATA_KEY: record}))

    @classmethod
    def load(cls, path: Path) -> "Corpus":
        try:
            with safetensors.safe_open(path, "pt") as file:
                record = json.loads((file.metadata() or {})[_METADATA_KEY])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if record["format"] != PACK_VERSION:
                raise InputError(f"{path} has pack format {record['format']}; upgrade nitlift to read it")
            pictures = tuple(
                Master(name, scene, tensors[f"light/{index}"], scene_referred, tensors.get(f"sdr/{index}"))
                for index, (name, scene, scene_referred) in enumerate(record["pictures"])
            )
            tables = {name.removeprefix("table/"): t for name, t in tensors.items() if name.startswith("table/")}
            titles = tuple(tensors[f"title/{index}"] for index in range(record["titles"]))
            real = (RealSdr(scene, tensors[f"real/{index}"]) for index, scene in enumerate(record.get("real_sdr", ())))
            named = enumerate(record.get("photographs", ()))
            photographs = (Photograph(name, tensors[f"photograph/{n}"], tensors[f"points/{n}"]) for n, name in named)
            return cls(pictures, tables, titles, tuple(real), tuple(photographs))
        except InputError:
            raise
        except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path} is neither a folder nor an undamaged pack from `nitlift train --pack`") from error


def reduced(light: Tensor, max_side: int) -> Tensor:
    scale = max_side / max(light.shape[1:])
    if scale >= 1:
        return light
    size = [max(1, round(side * scale)) for side in light.shape[1:]]
    return functional.interpolate(light[None], size, mode="bilinear", antialias=True)[0]


def reduced_codes(codes: Tensor, max_side: int) -> Tensor:
    """Reduced in linear light, as the HDR of a pair is."""
    return reduced(codes**BT1886_GAMMA, max_side) ** (1 / BT1886_GAMMA)


def split_of(scene: str) -> str:
    place = int.from_bytes(hashlib.sha256(scene.encode()).digest()[:4]) / 2**32
    return "test" if place < _TEST_SHARE else "validation" if place < _TEST_SHARE + _VALIDATION_SHARE else "train"
