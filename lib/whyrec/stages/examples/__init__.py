"""PETER's examples as pure functions over batches: extraction from reviews, and file import and export."""
