"""One reader class for each file format. Libraries parse; the readers add each row's line number and reject reason."""
