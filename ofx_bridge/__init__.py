"""The OpenFX plug-in, and the Python worker behind it."""
