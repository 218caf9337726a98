"""The cost of solving for the key."""
