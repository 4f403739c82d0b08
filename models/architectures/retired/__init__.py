"""The networks of earlier releases, in plain torch. Saved nodes and checkpoints keep their look through these."""
