"""Tokens, sentences, tags and polarity, with the shipped models."""
