"""Content moderation: which text is never quoted, and why. `classifier.py` is the entry point."""
