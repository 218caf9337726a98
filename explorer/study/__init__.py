"""Studies: their settings, their run and their store."""
