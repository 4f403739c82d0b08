"""One module for each command. Its `declare` adds the parser, and it imports the library only when it runs."""
