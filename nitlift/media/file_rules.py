"""The file rules of `$OCIO`, and how they rank against a file's own tags."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nitlift.colour.hdr import HdrSpace
from nitlift.errors import InputError
from nitlift.media.frame import InputSpace, Note, Readings

_SDR_ENCODING, _HDR_ENCODING = "sdr-video", "hdr-video"


class Rule(NamedTuple):
    name: str
    space: str
    encoding: str
    config: object

    def __str__(self) -> str:
        return f"the file rule {self.name!r} of $OCIO"


def choose_readings(
    path: Path, space: InputSpace | None, tagged: Callable[[Note], Readings], note: Note, *, is_ours: bool = False
) -> Readings:
    """What a file means: the space that was asked for, else its file rule's, else what `tagged` finds in it.

    Rules go by a name, and are mostly as wide as *.png. So they give way to a tag that says HDR, which no writer
    sets by default, and to the tags of a file that nitlift wrote.
    """
    if space:
        return Readings.of(space)
    rule = rule_for(path)
    if rule is None:
        return tagged(note)
    with suppress(InputError):  # a tag that we cannot use, such as log, is what rules are for
        own = tagged(lambda _: None)
        if (own.hdr and not own.sdr) or (is_ours and own.sdr):
            return own
    note(f"read as {rule.space}, by {rule}")
    return _readings(rule)


def ruled_output_space(path: Path, note: Note) -> HdrSpace | None:
    """The space in which the config's hosts will expect an HDR still of this name, if it is one for HDR."""
    rule = rule_for(path)
    if rule is None:
        return None
    from nitlift.colour import ocio

    is_float = path.suffix.lower() == ".exr"
    if rule.encoding not in (_HDR_ENCODING, "log") and (rule.encoding == _SDR_ENCODING or not is_float):
        note(f"the output is HDR, but other programs will read it as {rule.space}, by {rule}")
        return None
    note(f"written as {rule.space}, by {rule}")
    return ocio.config_hdr_space(rule.space, reading=False)


def rule_for(path: Path) -> Rule | None:
    """The first rule that matches. The default rule, which matches every file, says nothing of this one."""
    if not os.environ.get("OCIO"):
        return None
    from nitlift.colour import ocio  # only here: training from a pack runs without OpenColorIO

    config = ocio.load_config(ocio.active_source())
    try:
        name, index = config.getColorSpaceFromFilepath(os.fsencode(path.absolute().as_posix()))
    except ocio.FAULTS as error:
        raise InputError(f"the OCIO config {ocio.active_source()}: {error}") from error
    rules, space = config.getFileRules(), config.getColorSpace(name)
    if index == rules.getNumEntries() - 1 or (space and space.isData()):
        return None
    if space is None:
        raise InputError(f"the file rule {rules.getName(index)!r} of $OCIO names {name!r}, which is no colour space")
    return Rule(rules.getName(index), space.getName(), space.getEncoding(), config)


@lru_cache(maxsize=16)  # the frames of a sequence then have equal spaces
def _readings(rule: Rule) -> Readings:
    from nitlift.colour import ocio

    return Readings(
        None if rule.encoding == _HDR_ENCODING else ocio.config_sdr_space(rule.space),
        None if rule.encoding == _SDR_ENCODING else ocio.config_hdr_space(rule.space, reading=True),
    )
