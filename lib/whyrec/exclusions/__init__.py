"""Match erased users and pulled quotes, by id and by content."""
