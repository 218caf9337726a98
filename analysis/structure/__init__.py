"""What a circuit is made of: its stages, S-boxes and linear layers."""
