"""The OpenFX plug-in (thin C++, in `plugin/`), the Python worker behind it, and a host to try them in (`host/`)."""
