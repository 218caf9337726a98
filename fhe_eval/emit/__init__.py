"""Programs for other people to run, generated from a design and its schedule."""
