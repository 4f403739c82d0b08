"""Flags that derive from the library's declarations."""

import argparse
from collections.abc import Collection

from nitlift.cli.job_log import LOGS
from nitlift.limits import MAX_FRAMES
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.steps.option import flag_of


def add_settings(
    parser: argparse.ArgumentParser,
    leave_out: str | None = None,
    only: Collection[str] = OPTIONS,
    title: str = "the picture",
) -> argparse._ArgumentGroup:
    group, defaults = parser.add_argument_group(title), Settings()
    for name, option in OPTIONS.items():
        if name == leave_out or name not in only:
            continue
        default, flag = getattr(defaults, name), flag_of(name)
        if isinstance(default, bool):
            action = argparse.BooleanOptionalAction if default else "store_true"
            group.add_argument(flag, action=action, default=default, help=option.help)
        else:
            group.add_argument(
                flag,
                type=str.lower if option.choices else type(default),
                choices=option.choices,
                default=default,
                metavar=option.metavar,
                help=f"{option.help} (default: {default:{'g' if option.limits else ''}})",
            )
    return group


def add_task_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("on a farm")
    group.add_argument(
        "--log",
        type=str.lower,
        choices=LOGS,
        default="text",
        help="how to report progress: farm adds the lines that Deadline and OpenJD read, and json prints JSON objects",
    )
    group.add_argument(
        "--threads", metavar="N", type=count, help="how many CPU threads to use (default: all that were granted)"
    )
    return group


def count(text: str) -> int:
    if not 0 < int(text) <= MAX_FRAMES:
        raise ValueError(text)
    return int(text)


def add_data_options(parser: argparse.ArgumentParser, fold_help: str) -> None:
    parser.add_argument(
        "--scene-referred", action="store_true", help="take EXRs as scene light, unless a manifest says otherwise"
    )
    parser.add_argument("--fold", metavar="K/N", type=fold, help=fold_help)


def fold(text: str) -> tuple[int, int]:
    number, count = map(int, text.split("/"))
    return number, count
