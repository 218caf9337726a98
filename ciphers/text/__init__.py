"""Designs and their values as text."""
