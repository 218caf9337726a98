"""Known answers: reading their files, checking a design against them, and making new ones."""

from ciphers.vectors.files import make_case, read_vectors

__all__ = ["make_case", "read_vectors"]
