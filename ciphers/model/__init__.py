"""The circuit that a design is traced into, its domains, and its evaluation in the clear."""
