"""`nitlift scope`: from one frame, or a degradation model, to a plot."""

import warnings
from pathlib import Path

from nitlift.colour.sdr import sdr_to_light
from nitlift.errors import InputError
from nitlift.files import atomic_write, check_destinations
from nitlift.media.frame import Note
from nitlift.models.degradations import LearnedDegradation, find_degradation
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.quality.scopes import figures
from nitlift.quality.scopes.canvas import canvas, saved
from nitlift.quality.scopes.kinds import CUBE, KINDS
from nitlift.report.footage import open_to_measure
from nitlift.report.tables import printable

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def scope_file(
    source: str | Path,
    output: str | Path,
    *,
    kind: str,
    white: float = Settings.white,
    frame: int | None = None,
    input_space: str | None = None,
    overwrite: bool = False,
    note: Note = lambda line: None,
) -> None:
    """For the cube, `source` is a degradation's name or a LUT file. Raises `nitlift.Error`."""
    path, title = Path(output), Path(source).name
    OPTIONS["white"].check("white", white)
    if kind not in KINDS:
        raise InputError(f"no scope {kind!r}: choose from {', '.join(KINDS)}")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot write a scope as {path.suffix!r}; use one of {', '.join(_SUFFIXES)}")
    draw, inches = figures.OF_PICTURES.get(kind, (None, figures.SQUARE_INCHES))
    with canvas(*inches) as figure, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a file name in another script
        if draw is None:
            if frame is not None or input_space:
                raise InputError(f"--kind {CUBE} shows a degradation model, which has no --frame or --input-space")
            method = find_degradation(source)
            if isinstance(method, LearnedDegradation):
                raise InputError(f"{source} has no cube: what it makes of a colour depends on the picture")
            check_destinations([path], [Path(source)] if Path(source).is_file() else [], overwrite)
            figures.lut_cube(figure, method)
        else:
            footage = open_to_measure(source, None if frame is None else range(frame, frame + 1), input_space, note)
            if footage.is_of_separate_stills:
                raise InputError(f"{source} holds separate stills; name one of them")
            check_destinations([path], footage.paths(), overwrite)
            picture = footage.at(0)
            draw(figure, picture.nits if footage.is_hdr else white * sdr_to_light(picture.codes), white)
            title += f", frame {picture.frame.number}" if len(footage.runs[0][0].numbers) > 1 else ""
            title += "" if footage.is_hdr else f" (SDR, at {white:g} nits)"
        figure.suptitle(f"{KINDS[kind]}: {printable(title)}")
        with atomic_write(path) as scratch:
            scratch.write_bytes(saved(figure, path.suffix[1:].lower()))
