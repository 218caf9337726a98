"""Schemes that hold one bit in a ciphertext: a circuit as gates, and the parameters that run them."""
