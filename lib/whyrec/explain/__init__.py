"""Select the quote that explains an item to a user, and generate sentences."""
