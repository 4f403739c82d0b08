"""The manual's links lead somewhere, and its tables are those of the declarations."""

import re
import shlex

import pytest

from nitlift.cli.main import build_parser
from tests.docs.tables import PAGES, PARSERS, ROOT, TABLE, with_tables

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_tables_are_up_to_date(page):
    text = page.read_text("utf-8")
    assert text == with_tables(text), "run: python -m tests.docs.tables"


@pytest.mark.parametrize("command", PARSERS)
def test_every_command_has_a_table_and_an_example_that_parses(command):
    texts = (page.read_text("utf-8") for page in PAGES)
    (text,) = (text for text in texts if command in (match[2] for match in TABLE.finditer(text)))
    examples = re.findall(rf"^nitlift ({command}\b.*)", text.replace("\\\n", ""), re.MULTILINE)
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)
        assert build_parser(words[0]).parse_args(words).run
