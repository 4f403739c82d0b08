"""The manual's option tables, from the declarations. `python -m tests.docs.tables` writes them in."""

import argparse
import re
import textwrap
from pathlib import Path

from nitlift.cli.commands import convert_command
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.pipeline.settings import OPTIONS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def convert_options():
    parser = argparse.ArgumentParser()
    convert_command.declare(parser)
    rows = ["| Option | |", "|---|---|"]
    for action in parser._actions:
        if action.option_strings and action.dest != "help":
            value = "|".join(action.choices) if action.choices else action.metavar
            flag = " ".join(filter(None, (", ".join(action.option_strings), value)))
            limits = action.dest in OPTIONS and ".." not in (value or "") and OPTIONS[action.dest].limits
            text = action.help + (". From {:g} to {:g}".format(*limits) if limits else "")
            rows.append("| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in (flag, text))))
    return "\n".join(rows)


def node_controls():
    names = ", ".join(f"`{parameter.name}`" for parameter in SDR_TO_HDR.parameters)
    return textwrap.fill(f"`{SDR_TO_HDR.id}`: {names}.", 120)


def with_tables(text):
    tables = {"convert": convert_options, "node": node_controls}
    return re.sub(
        r"(<!-- table: (\w+) -->\n).*?(?=<!-- end -->)",
        lambda match: f"{match[1]}\n{tables[match[2]]()}\n\n",
        text,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
