"""The sections of which reports are made."""
