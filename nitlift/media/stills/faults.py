"""What can be wrong with a file. `read_still` adds the file's name and reports it."""

from nitlift.errors import InputError


class Unreadable(Exception):
    """The file is damaged, or of a kind that nitlift does not read."""


class UnusableTag(InputError):
    """A colour tag, named by the message, cannot be honoured. The pixels may be fine."""
