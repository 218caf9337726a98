"""HElib, through an adapter that is compiled on first use."""
