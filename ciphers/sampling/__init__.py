"""Samplers as data, so that they can be run here and emitted as C and Python."""
