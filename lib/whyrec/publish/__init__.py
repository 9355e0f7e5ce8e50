"""Create releases: the checks, the model gate, repair and erasure."""
