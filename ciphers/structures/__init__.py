"""Components of keystream generators over GF(2), and the families that combine them."""
