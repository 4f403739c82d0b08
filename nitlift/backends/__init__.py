"""The steps of a frame on each device. Only `reference` says what they compute."""
