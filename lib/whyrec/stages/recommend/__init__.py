"""Rank items for each user, and select a quote for each ranked item."""
