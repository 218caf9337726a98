"""SEAL's BFV, through TenSEAL."""
