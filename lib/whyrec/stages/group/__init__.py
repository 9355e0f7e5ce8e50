"""EXTRA: group the clauses that many reviewers write, by MinHash LSH."""
