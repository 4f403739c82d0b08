"""Flags that derive from the library's declarations."""

import argparse
from collections.abc import Callable

from nitlift.pipeline.settings import OPTIONS, Settings

AddCommand = Callable[..., argparse.ArgumentParser]


def add_settings(parser: argparse.ArgumentParser) -> None:
    group, defaults = parser.add_argument_group("the picture"), Settings()
    for name, option in OPTIONS.items():
        default = getattr(defaults, name)
        if isinstance(default, bool):
            action = argparse.BooleanOptionalAction if default else "store_true"
            group.add_argument(f"--{name}", action=action, default=default, help=option.help)
        else:
            group.add_argument(
                f"--{name}",
                type=str.lower if option.choices else type(default),
                choices=option.choices,
                default=default,
                metavar=option.metavar,
                help=f"{option.help} (default: {default:{'g' if option.limits else ''}})",
            )
