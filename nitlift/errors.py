"""The errors nitlift reports. Each message is one line that names the cause."""


class Error(Exception):
    """The job failed, and may succeed if run again: a full disk, say."""

    exit_code = 1


class InputError(Error, ValueError):
    """The input or an option is wrong, so the job cannot succeed as given."""

    exit_code = 2
