"""Train PETER on the examples."""
