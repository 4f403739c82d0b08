"""The ways in which the test host can behave as real hosts do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quirks:
    name: str = "org.nitlift.host"
    other_frames: bool = True
    gives_ranges: bool = True
    any_bounds: bool = True
    """Pictures may have any size and origin, whatever the render scale."""
    mixed_depths: bool = False
    negative_rows: bool = False
    reloads: bool = False
    """Load and Describe come again before each instance, with no Unload."""
    hides_failures: bool = False
    """A failed render shows the source."""
    all_connected: bool = False
    """Unconnected clips claim to be connected, and give null images."""
    needs_ranges: bool = False
    """A number without a range and a display range is held to -1..1, or to 0."""
    fetches_on_demand: bool = False
    """It gives frames that were not declared."""
    broken_messages: bool = False
    """The second version of the message suite holds garbage."""
    open_umask: bool = False
    blocked_by_message: bool = False
    """Nothing is rendered while a persistent message stands."""
    fragile_creation: bool = False
    """Setting a value while an instance is created is a crash."""
    breaks_on_colour: bool = False
    """So is declaring colour properties."""
    expands_strings: bool = False
    """Strings pass through TCL."""
    loses_message_arguments: bool = False
    """A message whose format takes an argument is blank."""
    masks_are_alpha: bool = False
    """A clip that is declared a mask gives only its alpha, and no image if it has none."""


PLAIN = Quirks()
