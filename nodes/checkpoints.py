"""Keeping a saved project's look: its settings name the checkpoint that they were made with."""

from pathlib import Path

from nitlift.errors import InputError
from nitlift.nodes.parameters import Values
from nitlift.pipeline.analysis import model_digest
from nitlift.tonemap.upconvert import UP_CONVERTERS

_DIGEST_CHARACTERS = 12


def chosen_model(values: Values) -> str | Path:
    return Path(values["checkpoint"]) if values["checkpoint"] else str(values["model"])


def stamp_of(model: str | Path) -> str:
    """Its name and, for a checkpoint, the start of its SHA-256.

    >>> stamp_of("bt2408")
    'bt2408'
    """
    if model in UP_CONVERTERS:
        return str(model)
    return f"{Path(model).name} {model_digest(model)[:_DIGEST_CHARACTERS]}"


def write_stamp(values: Values) -> str:
    """Some hosts report each value of a project that they load as an edit, so a stamp of this model stays."""
    model = chosen_model(values)
    return str(values["made_with"]) if _stamped_digest(values["made_with"], model) else stamp_of(model)


def kept_copy(resources: Path, stamp: str) -> Path:
    """Where `nitlift install` keeps each bundled checkpoint that it has served."""
    return resources / "checkpoints" / f"{stamp.rpartition(' ')[2]}.safetensors"


def stamped_model(values: Values, resources: Path | None) -> str | Path:
    """The chosen model, as it was when the settings were made."""
    model, stamp = chosen_model(values), values["made_with"].strip()
    digest = _stamped_digest(stamp, model)
    if model_digest(model).startswith(digest):
        return model
    if resources and (copy := kept_copy(resources, digest)).is_file() and model_digest(copy).startswith(digest):
        return copy
    raise InputError(
        f"these settings were made with the checkpoint {stamp}, which is now {stamp_of(model)}; "
        "restore it, or clear Made with to accept the new look"
    )


def _stamped_digest(stamp: str, model: str | Path) -> str:
    """Nothing if the stamp is another model's: not every host tells a node that its model was changed."""
    name, _, digest = stamp.strip().rpartition(" ")
    return digest.lower() if name == Path(model).name else ""
