"""What the Nuke and Resolve scripts share: reading an install, and running nitlift in its own Python.

These three packages run in a host's Python, 3.7 or later, as `nitlift_scripts`. They use the standard library alone,
and never import nitlift, whose torch would clash with the host's.
"""


class ScriptError(RuntimeError):
    """Its message is one line, for the user."""
