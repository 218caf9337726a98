"""Which designs a search may try."""
