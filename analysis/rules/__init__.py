"""Round rules: how many rounds a kind of cipher needs."""
