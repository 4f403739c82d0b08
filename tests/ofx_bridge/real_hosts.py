"""How real hosts behave, as their documentation, their source and other plug-ins' authors describe them."""

from nitlift.ofx_bridge.host.quirks import Quirks

RESOLVE = Quirks(
    "DaVinciResolveLite",
    any_bounds=False,
    hides_failures=True,
    all_connected=True,
    needs_ranges=True,
    fetches_on_demand=True,
    broken_messages=True,
    open_umask=True,
)
NUKE = Quirks(
    "uk.co.thefoundry.nuke", blocked_by_message=True, fragile_creation=True, breaks_on_colour=True, expands_strings=True
)
NATRON = Quirks("fr.inria.Natron", mixed_depths=True, loses_message_arguments=True, masks_are_alpha=True)
MLT = Quirks("MLT", other_frames=False, gives_ranges=False, any_bounds=False, negative_rows=True, reloads=True)
