"""The manual's tables of options and controls, from the declarations. `python -m tests.docs.tables` writes them in."""

import argparse
import re
from pathlib import Path

from nitlift.cli.commands import SUMMARIES
from nitlift.cli.main import build_parser
from nitlift.nodes import Choice, Number
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.pipeline.settings import OPTIONS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
TABLE = re.compile(r"(<!-- table: ([\w ]+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
_MOST_REPEATED_ROWS = 6


def _choices(parser):
    return next((each.choices for each in parser._actions if isinstance(each, argparse._SubParsersAction)), None)


def _parsers():
    for name in SUMMARIES:
        parser = _choices(build_parser(name))[name]
        for action, own in (_choices(parser) or {"": parser}).items():
            yield f"{name} {action}".strip(), own


PARSERS = dict(_parsers())
"""By what follows `nitlift`, such as "convert" or "farm run"."""


def _row(*cells):
    return f"| {' | '.join(cells)} |"


def _listed(words, last="or"):
    """Never with a bar between them, which GitHub and MkDocs escape in different ways."""
    *others, final = (f"`{word}`" for word in words)
    return f"{', '.join(others)} {last} {final}" if others else final


def _sentence(text):
    text = re.sub(r"(?<![`\w-])(--[a-z][\w-]*|\S*####\S*)", r"`\1`", text)
    return f"{text[0].upper()}{text[1:]}."


def _option_row(action):
    text, value = _sentence(action.help % vars(action)), (action.metavar or "").replace("|", "/")
    if action.choices and not action.metavar:
        text += f" It takes {_listed(action.choices)}."
    if action.dest in OPTIONS and OPTIONS[action.dest].limits and ".." not in value:
        text += " From {:g} to {:g}.".format(*OPTIONS[action.dest].limits)
    if not action.option_strings:
        return _row(_listed([action.metavar or action.dest.upper()]), text)
    if action.nargs != 0 and not value:
        value = "NAME" if action.choices else "N"
    return _row(", ".join(f"`{' '.join([flag, value]).strip()}`" for flag in action.option_strings), text)


def command_options(command):
    """A long run of `convert`'s options is named in one row."""
    actions = [action for action in PARSERS[command]._actions if action.dest != "help"]
    paths, flags = ([each for each in actions if bool(each.option_strings) == is_flag] for is_flag in (False, True))
    convert_rows = set(map(_option_row, PARSERS["convert"]._actions)) if command != "convert" else ()
    shared = [action for action in flags if _option_row(action) in convert_rows]
    rows = [_option_row(action) for action in (*paths, *flags)]
    more = ""
    if len(shared) > _MOST_REPEATED_ROWS:
        rows = [_option_row(action) for action in (*paths, *flags) if action not in shared]
        names = _listed([action.option_strings[0] for action in shared], "and")
        more = f"\n\nIt also takes these [options of convert](convert.md#options): {names}."
    words = [action.metavar or action.dest.upper() for action in paths]
    words = [f"[{word}]" if action.nargs == "?" else word for word, action in zip(words, paths, strict=True)]
    usage = f"Usage: `{' '.join(['nitlift', command, *words, *['[options]'] * bool(flags)])}`"
    return "\n".join([usage, "", "| Option | Meaning |", "|---|---|", *rows]) + more if rows else usage


def node_controls():
    def row(parameter):
        text = parameter.hint
        if isinstance(parameter, Number) and parameter.name != "frame_offset":
            text += " From {:g} to {:g}.".format(*parameter.limits)
        if isinstance(parameter, Choice) and parameter.name == "model":
            text = "The [model](models.md) that converts."
        return _row(parameter.group or "Top", f"**{parameter.label}**", f"`{parameter.name}`", text)

    heading = ["| Section | Control | Name in scripts | Meaning |", "|---|---|---|---|"]
    return "\n".join([*heading, *map(row, SDR_TO_HDR.parameters)])


def with_tables(text):
    return TABLE.sub(
        lambda match: f"{match[1]}\n{node_controls() if match[2] == 'node' else command_options(match[2])}\n\n", text
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
