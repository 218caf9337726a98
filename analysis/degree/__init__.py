"""Degree bounds, and the zero sums that follow from them."""
