"""Properties of one layer: diffusion, branch numbers and S-box tables."""
