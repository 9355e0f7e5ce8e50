"""The stage `ingest`: convert the input files to `reviews`, `events`, `items` and `rejects`."""
