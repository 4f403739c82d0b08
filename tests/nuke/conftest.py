import importlib
import sys

import pytest

from tests.nuke import stand_in
from tests.nuke.hosting import installed


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with installed("nuke", tmp_path_factory.mktemp("studio")) as place, pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "nuke", stand_in)
        yield place


@pytest.fixture
def nl(place):
    return importlib.import_module("nitlift_scripts.nuke")


@pytest.fixture
def new_script(place):
    return lambda *arguments, **named: stand_in.new_script(place.bundle.manifest.read_text(), *arguments, **named)
