"""Security margins, computed from the circuit of a design."""
