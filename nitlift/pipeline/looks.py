"""The one source of a frame's look and trims, for `convert`, the farm, `bake`, the nodes and the way back to SDR.

A shot file's look is used where it is stored. One that is missing, as after an edit of the cuts, is found from the
source's frames, with a note. Where no other frames can be read, it is refused.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass

from torch import Tensor

from nitlift.errors import InputError
from nitlift.media.frame import Note
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline


@dataclass(frozen=True)
class Looks:
    converter: Converter
    find: Callable[[int], Look] | None
    """Analyses a frame among its neighbours."""
    shots: ShotFile | None = None
    shift: int = 0
    """Added to the source's frame numbers to give the shot file's."""
    note: Note = lambda line: None
    starts_shot: Callable[[int], bool] = lambda number: False
    """It reads nothing for the frame whose look was last asked for."""

    def __post_init__(self) -> None:
        if self.shots:
            self.shots.check(self.converter.settings)

    @classmethod
    def of_source(
        cls,
        converter: Converter,
        reader: CodeReader,
        shots: ShotFile | None = None,
        note: Note = lambda line: None,
        wanted: Container[int] = (),
    ) -> "Looks":
        shift = shots.shift_from(reader.numbers) if shots else 0
        cuts = [cut - shift for cut in shots.cuts] if shots else None
        timeline = Timeline.of(converter, reader, cuts, wanted)
        return cls(converter, timeline.look, shots, shift, note, timeline.starts_shot)

    def __call__(self, number: int, codes: Callable[[], Tensor]) -> tuple[Converter, Look]:
        """The converter with this frame's trims, and its look. `codes` gives the frame, or a sample of it."""
        self.check_picture(number, codes)
        return self.trimmed(number), self.look(number)

    def check_picture(self, number: int, codes: Callable[[], Tensor]) -> None:
        if self.shots and not self.shots.shows(number + self.shift, codes()):
            raise InputError(
                f"frame {number} is not the picture that {self.shots.path} was made from; "
                "if it should be, run `nitlift analyse` with --update"
            )

    def check_trims(self, numbers: range) -> None:
        """So that a frame outside the file, or a trim that does not fit, is refused before any work."""
        if self.shots:
            for shot in self.shots.shots_within(range(numbers[0] + self.shift, numbers[-1] + self.shift + 1)):
                self.shots.settings(shot.frames.start, self.converter.settings)

    def trimmed(self, number: int) -> Converter:
        if not self.shots:
            return self.converter
        return self.converter.with_settings(self.shots.settings(number + self.shift, self.converter.settings))

    def look(self, number: int) -> Look:
        if self.shots:
            stored, settings = number + self.shift, self.converter.settings
            if not (reason := self.shots.lacks_look(stored, settings)):
                return self.shots.analysis_at(stored).look(stored, settings.quality)
            if not self.find:
                raise InputError(f"{reason}; run `nitlift analyse` on it with --update")
            self.note(f"{reason}, so the missing looks were found now; `nitlift analyse --update` stores them")
        assert self.find
        return self.find(number)
