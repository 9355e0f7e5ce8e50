"""A package for each stage: `stage.py`, with its kernels beside it."""
