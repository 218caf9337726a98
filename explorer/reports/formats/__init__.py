"""A document in each output format."""
