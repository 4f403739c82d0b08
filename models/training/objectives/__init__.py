"""What the loop minimises, for each kind of network."""
