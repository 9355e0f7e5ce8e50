"""The stage registry, fingerprints, and the computation of one stage's result."""
