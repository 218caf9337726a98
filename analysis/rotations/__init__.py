"""Affine layers that are drawn by rotation amounts: their light masks, and the hulls of searched nonces."""
