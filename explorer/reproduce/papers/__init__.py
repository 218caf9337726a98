"""One module for each paper, and its helpers."""
