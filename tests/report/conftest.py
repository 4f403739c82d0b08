import pytest

import nitlift
from nitlift.cli.main import main
from nitlift.report import job
from tests.report.footage import FIRST, FRAMES, sdr_frames, write_sequence
from tests.support import read_pixels


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """An SDR sequence of two shots."""
    return write_sequence(tmp_path_factory.mktemp("sdr") / "sdr.####.png", sdr_frames(), "uint8")


@pytest.fixture(scope="session")
def converted(source, tmp_path_factory):
    """Its frames in nits, by a formula, so that nothing depends on the bundled weights."""
    folder = tmp_path_factory.mktemp("hdr")
    nitlift.convert_files(source, folder / "hdr.####.exr", model="bt2446c")
    return [100 * read_pixels(folder / f"hdr.{FIRST + n}.exr") for n in range(FRAMES)]


@pytest.fixture
def no_drawing(monkeypatch):
    """The page has tests of its own, and takes longer than the checks."""
    monkeypatch.setattr(job, "render_page", lambda findings, checks: "")


@pytest.fixture
def run(capsys, monkeypatch):
    """The command's exit code, standard output and standard error, which a busy machine must not fill with progress."""
    monkeypatch.setattr("nitlift.cli.output.monotonic", lambda: 0.0)

    def command(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return command
