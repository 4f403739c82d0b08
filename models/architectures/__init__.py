"""The networks: a file or folder for each, and a row in `registry.py`."""
