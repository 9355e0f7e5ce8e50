"""Rebuilds the models that whyrec ships, from model labels on review corpora. Not installed with whyrec."""
