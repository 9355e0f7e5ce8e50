"""Errors, arrays, hashes and other helpers that depend on nothing else in the package."""
