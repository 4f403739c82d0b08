"""Reading a clip: its index, its pictures and their times."""
