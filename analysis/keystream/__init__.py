"""Keystream generators as what they compute: non-linear layers between affine ones, whatever the spelling."""
