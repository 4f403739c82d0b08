"""The examples and losses of `lsn-origin`."""
