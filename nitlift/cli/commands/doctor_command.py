"""`nitlift doctor`."""

import argparse
from pathlib import Path

from nitlift.errors import Error


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--into", metavar="DIR", type=Path, help="check only the install in this folder")


def run(into: Path | None) -> None:
    from nitlift.install.doctor import examine

    problems = 0
    for finding in examine(into):
        print(
            f"PROBLEM {finding.text}\n    fix {finding.fix}" if finding.fix else f"ok      {finding.text}", flush=True
        )
        problems += bool(finding.fix)
    if problems:
        raise Error(f"found {problems} problem{'s' * (problems != 1)}")
