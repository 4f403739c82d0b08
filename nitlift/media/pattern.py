"""The file names of a sequence."""

import re
from dataclasses import dataclass
from pathlib import Path

# A letter or digit straight after it makes it part of a name: "take#1.png", "100%done.png".
_PLACEHOLDER = re.compile(r"(?:(#+)|%(0[1-9][0-9]?)?d)(?![^\W_]|#)")


@dataclass(frozen=True)
class Pattern:
    """File names that differ in one number, padded with zeros to `digits`."""

    folder: Path
    prefix: str
    digits: int
    suffix: str
    """All that follows the number."""

    @classmethod
    def parse(cls, text: str | Path) -> "Pattern | None":
        """The last `####`, `%04d` or `%d` in the file name is the number. None if there is none.

        >>> Pattern.parse("shot.####.exr").path(12).name, Pattern.parse("shot.%04d.dpx").path(-1).name
        ('shot.0012.exr', 'shot.-001.dpx')
        """
        path = Path(text)
        matches = list(_PLACEHOLDER.finditer(path.name))
        if not matches:
            return None
        last = matches[-1]
        digits = len(last[1]) if last[1] else int(last[2] or 1)
        return cls(path.parent, path.name[: last.start()], digits, path.name[last.end() :])

    def __str__(self) -> str:
        return str(self.folder / f"{self.prefix}{'#' * self.digits}{self.suffix}")

    def path(self, number: int) -> Path:
        return self.folder / self._name(number)

    def number(self, name: str) -> int | None:
        """The frame that has this file name, if any does."""
        middle = name.removeprefix(self.prefix).removesuffix(self.suffix)
        if not re.fullmatch(r"-?[0-9]{1,18}", middle):
            return None
        return int(middle) if self._name(int(middle)) == name else None

    def _name(self, number: int) -> str:
        return f"{self.prefix}{number:0{self.digits}d}{self.suffix}"
