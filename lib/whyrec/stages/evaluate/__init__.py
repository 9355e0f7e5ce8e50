"""The papers' metrics for the model, the quote selector, the ranker and their baselines."""
