"""Measurements against peers and gold data. docs/benchmarks.md holds their current figures."""
