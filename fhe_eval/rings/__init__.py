"""Cyclotomic rings: their slots, and the security of a modulus."""
