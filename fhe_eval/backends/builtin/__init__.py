"""The embedded BGV engine."""
