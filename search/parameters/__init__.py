"""The best ring and modulus chain for one design."""
