"""Verified runs."""
