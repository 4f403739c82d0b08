"""A name means one thing, and no test hides a broken module behind a skip."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("nitlift", "models", "nodes", "install", "ocio_configs", "ofx_bridge")
# The top-level folders are also linked into `nitlift`.
SOURCES = {path.resolve() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


def repeated(names):
    return {name for name, count in Counter(names).items() if count > 1}


def test_no_two_modules_have_one_name():
    """The manual gives the paths of both modules that are named `job`."""
    assert repeated(path.stem for path in SOURCES) == {"__init__", "job"}


def test_no_two_public_classes_have_one_name():
    texts = (path.read_text("utf-8") for path in SOURCES)
    assert not repeated(name for text in texts for name in re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE))


def test_no_test_skips_for_a_module_of_our_own():
    texts = (path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py"))
    assert not [text for text in texts if re.search(r'importorskip\(\s*f?"(nitlift|tests)', text)]
