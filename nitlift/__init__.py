"""SDR to HDR up-conversion. `convert` takes a picture in memory and `convert_files` takes files.

`degrade` and `degrade_files` go the other way, from HDR to SDR. `match_files` makes a look from graded frames.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nitlift.errors import Error, InputError

if TYPE_CHECKING:
    from nitlift.pipeline.arrays import convert, degrade
    from nitlift.pipeline.settings import Settings
    from nitlift.render.analyse import analyse_files
    from nitlift.render.file_jobs import convert_files, degrade_files
    from nitlift.render.match_job import match_files

__all__ = [
    "Error",
    "InputError",
    "Settings",
    "analyse_files",
    "convert",
    "convert_files",
    "degrade",
    "degrade_files",
    "match_files",
]

# Imported on first use, so that `nitlift --help` does not wait for torch.
_HOMES = {
    "analyse_files": "render.analyse",
    "convert": "pipeline.arrays",
    "Settings": "pipeline.settings",
    "convert_files": "render.file_jobs",
    "degrade": "pipeline.arrays",
    "degrade_files": "render.file_jobs",
    "match_files": "render.match_job",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'nitlift' has no attribute {name!r}")
    return getattr(import_module(f"nitlift.{_HOMES[name]}"), name)
