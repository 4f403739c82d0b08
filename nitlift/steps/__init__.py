"""The steps of one frame, in torch alone. Every kernel is derived from these definitions."""
