"""File systems, input sources, and a reader for each file format."""
