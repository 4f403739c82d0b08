"""Origins by name or file: how a programme's SDR was made."""

import hashlib
from functools import lru_cache
from pathlib import Path

from torch import Tensor

from nitlift.errors import InputError
from nitlift.models.degradations import DESCRIPTIONS, find_degradation
from nitlift.models.file_cache import once_per_version
from nitlift.models.model import GENERIC, Model
from nitlift.models.origin_curves import inverse_table

AUTO = "auto"
NAMES = (GENERIC, AUTO, *DESCRIPTIONS)
"""Saved nodes hold a position in this list."""


def origin_name(origin: str | Path) -> str | None:
    """The origin's name in lower case, or None if it is a file."""
    return origin.lower() if isinstance(origin, str) and origin.lower() in NAMES else None


def origin_files(origin: str | Path) -> list[Path]:
    return [] if origin_name(origin) else [Path(origin)]


def origin_digest(origin: str | Path) -> str:
    """The origin's name, or the SHA-256 of its file."""
    if name := origin_name(origin):
        return name
    try:
        return _sha256(Path(origin))
    except OSError as error:
        raise InputError(f"no origin {str(origin)!r}: give an HDR to SDR LUT or one of {', '.join(NAMES)}") from error


@once_per_version
def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def taking_origins(model: Model, name: str | Path) -> Model:
    if not model.takes_origins:
        raise InputError(f"the model {name} has one curve, so takes no origin; `lsn` does")
    return model


def for_origin(model: Model, origin: str | Path, model_name: str | Path) -> Model:
    if origin_name(origin) == GENERIC:
        return model
    model = taking_origins(model, model_name)
    if origin_name(origin) == AUTO:
        raise InputError("the origin auto is found from a whole source: name the one that `nitlift analyse` finds")
    return model.with_table(_inverse(origin, origin_digest(origin)))


@lru_cache(maxsize=8)
def _inverse(origin: str | Path, digest: str) -> Tensor:
    return inverse_table(find_degradation(origin))
