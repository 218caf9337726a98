"""Capacity, time and memory without a run."""
