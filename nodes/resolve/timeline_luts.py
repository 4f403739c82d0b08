"""Baking and applying a LUT for each clip of the current timeline."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ..client import ScriptError
from . import clips, luts

if TYPE_CHECKING:
    from fusionscript import Project, Resolve, Timeline, TimelineItem

_FIRST_VERSION = [19, 1]
_UNMANAGED = "davinciYRGB"


class ClipOutcome(NamedTuple):
    clip: str
    lut: str | None
    """None if the clip was left as it was."""
    remark: str


def bake_timeline(resolve: Resolve, report: Callable[[str], None] = print, **options: object) -> list[ClipOutcome]:
    """The keywords are options of `nitlift bake`. A clip that fails is reported, and the others go on."""
    project, timeline = _open_timeline(resolve)
    folder = luts.lut_folder()
    baked: dict[clips.ClipFile, luts.Lut] = {}
    outcomes = []
    for name, item in list(_items(timeline)):
        try:
            source = clips.source_of(item)
            clips.node_for_lut(item)  # refuse before the bake; it is asked again after, as the grade may have moved on
            if source not in baked:
                baked[source] = luts.bake(source, folder, options)
                project.RefreshLUTList()
            lut = baked[source]
            if not item.GetNodeGraph(1).SetLUT(clips.node_for_lut(item), str(lut.path)):
                raise ScriptError(f"Resolve refused {lut.path}; is {folder.parent} one of its LUT Locations?")
            outcomes.append(ClipOutcome(name, str(lut.path), "; ".join(lut.remarks)))
            report(f"{name}: {lut.path.name}, {outcomes[-1].remark}")
        except ScriptError as error:
            outcomes.append(ClipOutcome(name, None, str(error)))
            report(f"{name}: NOT CONVERTED: {error}")
    done = sum(outcome.lut is not None for outcome in outcomes)
    report(f"{done} of {len(outcomes)} clips have a LUT. Set 3D lookup table interpolation to Tetrahedral.")
    return outcomes


def _open_timeline(resolve: Resolve) -> tuple[Project, Timeline]:
    if not resolve:
        raise ScriptError("cannot reach Resolve; start it, and run this from Workspace > Scripts")
    if list(resolve.GetVersion()[:2]) < _FIRST_VERSION:
        raise ScriptError(f"this needs Resolve {'.'.join(map(str, _FIRST_VERSION))} or later")
    project = resolve.GetProjectManager().GetCurrentProject()
    timeline = project.GetCurrentTimeline() if project else None
    if not timeline:
        raise ScriptError("open a timeline first")
    settings = timeline if timeline.GetSetting("useCustomSettings") == "1" else project
    science = settings.GetSetting("colorScienceMode")
    if science != _UNMANAGED:
        raise ScriptError(
            f"the LUTs take each file's own codes, so the color science must be DaVinci YRGB, not {science}"
        )
    return project, timeline


def _items(timeline: Timeline) -> Iterator[tuple[str, TimelineItem]]:
    for track in range(1, timeline.GetTrackCount("video") + 1):
        if timeline.GetIsTrackEnabled("video", track):
            for number, item in enumerate(timeline.GetItemListInTrack("video", track) or [], 1):
                if item.GetClipEnabled():
                    yield f"V{track} clip {number}, {item.GetName()}", item
