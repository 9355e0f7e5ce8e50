"""Find each category's aspects and topics, and rank each item's aspects, after Musto et al."""
