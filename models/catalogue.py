"""Finding a model by its name or its file."""

from pathlib import Path

from nitlift.errors import InputError
from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.closed_form import ClosedForm
from nitlift.models.model import Model
from nitlift.tonemap.upconvert import UP_CONVERTERS

LSN, LEARNED = "lsn", "learned"
EARLIER_LSNS = ("lsn-v1", "lsn-v2")
"""The defaults of releases 0.1.0 and 0.2.0."""
SYNTHESES = (LEARNED, "learned-v1")
"""The second was `learned` up to release 0.2.0. Saved nodes name it by its hash."""
BUNDLED = (LSN, *EARLIER_LSNS, *SYNTHESES)
_FOLDER = Path(__file__).parent / "bundled"


def descriptions() -> dict[str, str]:
    formulas = {name: curve.description for name, curve in UP_CONVERTERS.items()}
    return {
        LSN: "The bundled network: keeps the grade, and adds light to lamps, fire and sky; white at 296 nits",
        **formulas,
    }


def checkpoint_path(name: str | Path) -> Path:
    if isinstance(name, str) and name.lower() in BUNDLED:
        return _FOLDER / f"{name.lower()}.safetensors"
    if not Path(name).is_file():
        raise InputError(f"no model '{name}': give a checkpoint file or one of {', '.join(descriptions())}")
    return Path(name)


def load_model(name: str | Path, *, raw: bool = False, device: str = "cpu", fast: bool = False) -> Model:
    """With `raw`, a network behaves as it was trained: no scale and, for LSN, zeros beyond the picture's edges."""
    if isinstance(name, str) and name.lower() in UP_CONVERTERS:
        return ClosedForm(UP_CONVERTERS[name.lower()])
    checkpoint = load_checkpoint(checkpoint_path(name))
    network, scale = checkpoint.network.to(device), 1.0 if raw else checkpoint.light_scale
    if ARCHITECTURES[network.architecture].makes_sdr:
        raise InputError(f"{name} makes SDR from HDR; it is a --method for `nitlift degrade`")
    return network.model(light_scale=scale, mirror_edges=not raw, fast=fast, mid_is_draft=checkpoint.mid_is_draft)
