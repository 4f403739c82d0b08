"""The bytes of containers and bitstreams that PyAV cannot read or set."""
