"""The circuit model, the cipher library and the design families."""
