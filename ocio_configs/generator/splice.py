"""Carrying an edit over into a config's own text. OCIO's writer would drop its comments, and reorder it."""

import re
from itertools import pairwise

_KEY = re.compile(r"""["']?(\w+)["']?[ \t]*:""")
_COMMENT = re.compile(r"(?<!\S)#.*")


def splice(text: str, before: str, after: str) -> str:
    """`before` is `text` as OCIO writes it, and `after` is that with the edit. Only top-level keys are parsed.

    What the edit appends to a block is appended in `text`. Any other key that it changes is written anew.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.removesuffix(newline).split(newline)
    old, new = ({key: each[span] for key, span in _sections(each).items()} for each in map(_lines, (before, after)))
    for key, section in new.items():
        was, span = old.get(key, []), _sections(lines).get(key)
        if section == was:
            continue
        if len(was) == 1 and section[1:2] == [was[0].replace(f"{key}:", "  -", 1)]:
            was = section[:2]  # OCIO writes a list of one as a plain value
        if span is None:
            lines += ["", *section]
        elif len(was) > 1 and section[: len(was)] == was and (indent := _indent(lines[span])) is not None:
            lines[span.stop : span.stop] = [line and indent + line.removeprefix("  ") for line in section[len(was) :]]
        else:
            lines[span] = [*section, *(match[0] for line in lines[span] if (match := _COMMENT.search(line)))]
    return newline.join(lines) + newline


def _lines(text: str) -> list[str]:
    return text.split("\n")


def _sections(lines: list[str]) -> dict[str, slice]:
    """The lines of each key, without the blank lines and the comments that lead up to the next."""
    keys = {number: match[1] for number, line in enumerate(lines) if (match := _KEY.match(line))}
    sections = {}
    for start, stop in pairwise([*keys, len(lines)]):
        while lines[stop - 1].strip() in ("", "...") or _is_comment(lines[stop - 1]):
            stop -= 1
        sections[keys[start]] = slice(start, stop)
    return sections


def _indent(section: list[str]) -> str | None:
    """Of a block's entries. None if the key has its value on its own line."""
    if section[0].partition(":")[2].partition("#")[0].strip():
        return None
    entry = next((line for line in section[1:] if line.strip() and not _is_comment(line)), "")
    return entry[: -len(entry.lstrip())] if entry else None


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")
